//! What would be lost with a file, and whose that is.
//!
//! `unsaved` finds the files whose content is in no commit, and `authorship` tells the agent's from the user's.
//! `survey` notes the user's files before a program that may write any.

mod authorship;
mod survey;
mod unsaved;

pub(crate) use authorship::{Authorship, Reach, Span};
pub(crate) use survey::{SURVEY_BUDGET, Survey};
pub(crate) use unsaved::{Finder, Unsaved};
