//! Who is asking, whether the request is really theirs, and how much they may ask.

pub(crate) mod guard;
mod identity;
mod openid;
mod quota;
pub(crate) mod session;
mod token;

pub(crate) use identity::has_all;
pub use identity::{Identity, Role};
pub(crate) use openid::Departure;
pub use openid::OpenId;
pub(crate) use quota::{Quotas, StreamPermit};
pub(crate) use session::Credential;
pub use token::Token;
