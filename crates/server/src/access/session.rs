//! Who is logged in to the console.
//!
//! A session is a keyed row, so every server on the store knows it. The row holds the credential that the person
//! logged in with, encrypted under their cookie. So reading the store gives nobody a login, and writing to it does not
//! either. The credential is checked again at each request.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST};
use cookie::{Cookie, CookieJar, Key};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha512};
use stepgate_core::store::{Commit, RowQuery, RowWrite, StoreError};
use stepgate_core::{Digest, Timestamp};

use super::openid::Vouched;
use super::{Identity, Token};
use crate::settings::Settings;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const FOLDER: &str = "login";

/// What somebody logged in with.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Credential {
    Token(String),
    Provider(Vouched),
}

/// A browser sends a host's cookies to all of its ports, so each port has a name of its own.
pub(crate) fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let port = host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    port.map_or_else(|| "stepgate".to_owned(), |port| format!("stepgate_{port}"))
}

/// The values of the cookies that are called `name`.
pub(crate) fn cookies(headers: &HeaderMap, name: &str) -> Vec<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    let all = lines
        .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten());
    all.filter(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
        .collect()
}

/// A session's cookie: when it ends, and a secret.
struct Ticket(String);

impl Ticket {
    /// Those that a request presents and that have not ended. An application on another path may have set one too.
    fn all_in(headers: &HeaderMap, now: Timestamp) -> Vec<Self> {
        let lasts = |ticket: &Self| ticket.ends().is_some_and(|ends| now < ends);
        cookies(headers, &cookie_name(headers))
            .into_iter()
            .map(Self)
            .filter(lasts)
            .take(2)
            .collect()
    }

    fn ends(&self) -> Option<Timestamp> {
        Some(Timestamp::from_micros(
            self.0.split_once('.')?.0.parse().ok()?,
        ))
    }

    /// The rows are in the order in which they end.
    fn row(&self) -> String {
        format!(
            "{}/{}",
            rows_ending_at(self.ends().unwrap_or_default()),
            Digest::of(self.0.as_bytes())
        )
    }

    fn key(&self) -> Key {
        Key::from(&Sha512::digest(&self.0))
    }
}

fn rows_ending_at(time: Timestamp) -> String {
    format!("{FOLDER}/{:020}", time.micros())
}

impl Settings {
    pub(crate) fn identify(&self, credential: &Credential) -> Option<Identity> {
        match credential {
            Credential::Token(token) => self.owner_of(token).cloned(),
            Credential::Provider(vouched) => self.openid.as_ref()?.identify(vouched),
        }
    }

    /// Gives the new session's cookie. It ends the one in `headers`, and removes those that are over.
    pub(crate) async fn open_session(
        &self,
        credential: &Credential,
        headers: &HeaderMap,
    ) -> Result<String, StoreError> {
        let (now, secret) = (
            self.store.now(),
            Token::generate().map_err(StoreError::failed)?,
        );
        let ticket = Ticket(format!(
            "{}.{}",
            now.plus(LIFETIME).micros(),
            secret.expose()
        ));
        let mut jar = CookieJar::new();
        let plain = serde_json::to_string(credential).map_err(StoreError::failed)?;
        jar.private_mut(&ticket.key())
            .add(Cookie::new(FOLDER, plain));
        let sealed = jar.get(FOLDER).map(Cookie::value).unwrap_or_default();

        let over = RowQuery::between(format!("{FOLDER}/"), rows_ending_at(now));
        let mut rows = Vec::from_iter(
            self.store
                .rows(&over)
                .await?
                .into_iter()
                .map(|row| RowWrite::delete(row.key)),
        );
        rows.push(RowWrite::put(ticket.row(), sealed.into()));
        let _ = self.store.commit(Commit::of_rows(rows)).await?;
        self.close_session(headers).await?;
        Ok(ticket.0)
    }

    pub(crate) async fn session(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<Identity>, StoreError> {
        for ticket in Ticket::all_in(headers, self.store.now()) {
            let row = self.store.rows(&RowQuery::at(&ticket.row())).await?.pop();
            let identity = row.and_then(|row| {
                let sealed = Cookie::new(FOLDER, String::from_utf8(row.value).ok()?);
                let plain = CookieJar::new().private(&ticket.key()).decrypt(sealed)?;
                self.identify(&serde_json::from_str(plain.value()).ok()?)
            });
            if identity.is_some() {
                return Ok(identity);
            }
        }
        Ok(None)
    }

    pub(crate) async fn close_session(&self, headers: &HeaderMap) -> Result<(), StoreError> {
        for ticket in Ticket::all_in(headers, self.store.now()) {
            // Anybody can ask for this, and must not make the store write.
            if !self
                .store
                .rows(&RowQuery::at(&ticket.row()))
                .await?
                .is_empty()
            {
                let _ = self
                    .store
                    .commit(Commit::of_rows([RowWrite::delete(ticket.row())]))
                    .await?;
            }
        }
        Ok(())
    }
}
