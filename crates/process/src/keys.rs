//! Finding the API keys and passwords in a program's settings.
//!
//! These are masked in results, where a wrong guess would destroy data. So a name alone is not enough, as
//! `PARTITION_KEY=customer_id` shows. Nor is a value that looks random, which may be the id of a folder.

use std::path::Path;

use stepgate_text::is_among;

/// A shorter password may be a word that a result needs, such as `postgres`.
const MIN_PASSWORD_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 16;
/// A key has this many letters and digits in a row somewhere. The last group of a UUID just does.
const MIN_RUN_BYTES: usize = 12;

/// The keys in the `value` of a variable, a flag or a header. It may be JSON, a URL or a script, with names of its own.
pub(crate) fn keys_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_part_of_word = |c: char| c.is_ascii_alphanumeric() || "_-+/.~".contains(c);
    let words = value.split(|c| !is_part_of_word(c));
    let (is_named, mut before) = (names_a_key(name), "");
    let mut keys = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        if looks_random(word) && (is_named || names_a_key(before)) {
            keys.push(word);
        }
        before = word;
    }
    let is_long = |password: &&str| password.len() >= MIN_PASSWORD_BYTES;
    keys.extend(names_a_password(name).then_some(value).filter(is_long));
    for login in value.split("://").skip(1).filter_map(login_in) {
        match login.split_once(':') {
            Some((_, password)) => {
                keys.extend([login].into_iter().chain(Some(password).filter(is_long)))
            }
            None => keys.extend(Some(login).filter(|login| looks_random(login))),
        }
    }
    keys
}

/// This takes more names than [`is_secret_name`](crate::is_secret_name), which cannot change because approvals' hashes
/// depend on it.
fn names_a_key(name: &str) -> bool {
    const ENDINGS: &str = "auth authorization bearer cookie credentials jwt key keys pass passphrase passwd \
        password pat pwd secret token tokens webhook";
    const NO_KEYS: &str = "arn dir file folder id name no path public publishable";
    // The shell's names for the current folder and the one before it.
    if is_among(name, "PWD OLDPWD") {
        return false;
    }
    let name = name.to_ascii_lowercase();
    let parts = || name.split(['_', '-', '.']);
    parts().any(|part| ENDINGS.split(' ').any(|ending| part.ends_with(ending)))
        && !parts().any(|part| is_among(part, NO_KEYS))
}

fn names_a_password(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let has_ending =
        ["password", "passwd", "passphrase", "_pwd", "_pass"].map(|it| name.ends_with(it));
    has_ending.contains(&true) && names_a_key(&name)
}

fn looks_random(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    let is_mixed = (has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic))
        || (has(u8::is_ascii_lowercase)
            && has(u8::is_ascii_uppercase)
            && word.len() >= 2 * MIN_KEY_BYTES);
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric());
    let is_file = Path::new(word).extension().is_some_and(|it| it.len() <= 4);
    let is_ethereum_address = word.starts_with("0x") && word.len() == 42;
    word.len() >= MIN_KEY_BYTES
        && is_mixed
        && runs.any(|run| run.len() >= MIN_RUN_BYTES)
        && !is_file
        && !is_ethereum_address
}

/// What a URL has before its `@`. `rest` follows the URL's `://`.
fn login_in(rest: &str) -> Option<&str> {
    let authority = rest.split(['/', '?', '#', ' ', '"']).next()?;
    Some(authority.rsplit_once('@')?.0)
}

#[cfg(test)]
mod tests {
    use super::keys_in;

    const KEY: &str = "ntn_4f9Qz81LmXw27Tb5";

    #[test]
    fn a_key_is_found_however_it_is_given() {
        let given = [
            ("STRIPE_KEY", "KEY"),
            ("SECRET_KEY_BASE", "KEY"),
            ("OPENAI_API_KEY_2", "KEY"),
            ("--api-token", "KEY"),
            ("X-Api-Key", "KEY"),
            ("MYSQL_PWD", "KEY"),
            ("CONNECTION", "Server=db;Pwd=KEY"),
            ("", "--header=Authorization: Bearer KEY"),
            ("HEADERS", r#"{"Authorization":"Bearer KEY"}"#),
            ("STORAGE", "AccountName=shop;AccountKey=KEY=="),
            ("", "https://example.com/mcp?api_key=KEY&x=1"),
            ("REMOTE", "https://KEY@example.com/shop.git"),
            ("DATABASE_URL", "postgres://app:KEY@db/shop"),
        ];
        for (name, value) in given {
            let value = value.replace("KEY", KEY);
            assert!(keys_in(name, &value).contains(&KEY), "{name} {value}");
        }
        let whole = [
            ("AZURE_CLIENT_SECRET", "~8Q~a1B2c3D4e5F6g7H8.i9J0kLm"),
            (
                "AWS_SECRET_ACCESS_KEY",
                "/JalrXUtnFEMIzKqMDENG/bPxRfiCYzKEYabcdef",
            ),
            ("API_KEY", "3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b"),
            ("--password", "hunter2 hunter2"),
        ];
        for (name, value) in whole {
            assert!(keys_in(name, value).contains(&value), "{name}");
        }
        assert_eq!(keys_in("DB", "postgres://app:shop@db/shop"), ["app:shop"]);
    }

    #[test]
    fn ordinary_settings_are_no_keys() {
        let ordinary = [
            ("--key", "reports/2026/q4-summary.csv"),
            ("PARTITION_KEY", "customerAccountId"),
            ("ACCOUNT_KEY", "12345678901234567890"),
            ("K8S_SECRET", "payments-db-credentials"),
            ("NEXTAUTH", "https://login.example.com:8443/a@b"),
            ("USDC_TOKEN", "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "shop-a1b2c3d4e5f6.json"),
            ("GOOGLE_CREDENTIALS", r#"{"type": "service_account"}"#),
            ("POSTGRES_PASSWORD", "postgres"),
            ("PASSWORD_FILE", "/run/secrets/password"),
            ("STRIPE_PUBLISHABLE_KEY", KEY),
            ("PWD", "/home/ann/2026/infrastructure"),
            ("TOKEN_DIR", "/home/ann/2026/infrastructure"),
            ("KMS_KEY_ID", KEY),
            ("DRIVE_FOLDER", KEY),
            ("--no-auth", KEY),
            ("-c", "token=$(date +%s); echo confirmed0123456789"),
        ];
        for (name, value) in ordinary {
            assert_eq!(keys_in(name, value), [""; 0], "{name}");
        }
    }
}
