//! Seeded values from a JSON Schema, and values that only just miss it.
//!
//! Each value is a guess that follows most keywords. The gate's own schema check then validates it.
//!
//! It reads types, `enum`, `const`, bounds, `multipleOf`, lengths, `pattern`, common formats, the keywords of
//! objects and arrays, `allOf`, `anyOf`, `oneOf`, `if`, and references within the schema. Formats such as `uint32`
//! bound an integer. Hosts and addresses are drawn from those reserved for examples. When it finds no value, as for
//! a pattern with a backreference, that is an error: list one under `examples`.
//!
//! | Schemas (`cargo test -p stepgate-testkit generator::corpus -- --nocapture`) | Valid values | Near misses |
//! |---|---|---|
//! | tau-bench's airline tools, 100 draws each | 14 of 14 | 14 of 14 |
//! | JSON-Schema-Test-Suite, drafts 7 and 2020-12, 10 draws each | 566 of the 569 with a valid case | 414 of the 434 with both kinds |

mod draw;
mod miss;
mod number;
mod pattern;
mod shape;
mod text;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use stepgate_core::{ArgumentCheck, Effect, InvalidInput, Json, Limits, ToolSpec};

use crate::excerpt::excerpt;
use draw::{Compiled, Draw};

/// How many guesses one value may take.
const TRIES: usize = 200;

/// Draws values for a JSON Schema. The same schema and seed give the same values, in one version
/// of this crate.
///
/// It favours what breaks programs: bounds and their neighbours, empty and long strings and
/// lists, awkward Unicode, and optional properties left out.
///
/// ```
/// use serde_json::json;
/// use stepgate_testkit::Generator;
///
/// let schema = json!({"type": "integer", "minimum": 1, "maximum": 500});
/// let mut generator = Generator::new(&schema.into(), 7)?;
///
/// let amount = generator.valid()?.value().as_i64();
/// assert!(matches!(amount, Some(1..=500)));
///
/// let miss = generator.near_miss()?;
/// assert!(!matches!(miss.value.value().as_i64(), Some(1..=500)), "{}", miss.change);
/// # Ok::<(), stepgate_testkit::GenerateError>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Generator {{ schema: {schema:?}, .. }}")]
pub struct Generator {
    schema: Json,
    check: ArgumentCheck,
    rng: Rng,
    compiled: Compiled,
}

/// A valid value after one small change, which the schema refuses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearMiss {
    /// The changed value.
    pub value: Json,
    /// The valid value that it was made from.
    pub original: Json,
    /// The change, such as `/amount is above its maximum`.
    pub change: String,
}

/// Why a [`Generator`] has no value to give.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GenerateError {
    /// A gate would refuse the schema.
    #[error(transparent)]
    Schema(#[from] InvalidInput),
    /// The schema admits nothing, or nothing that could be guessed.
    #[error(
        "no value was found that fits the schema ({0}): \
         if some value does fit, list it under the schema's `examples`"
    )]
    NothingFits(String),
    /// The schema admitted every change that was tried.
    #[error("the schema refused no change to a valid value: give it types or required properties")]
    NothingRefused,
}

impl Generator {
    /// A generator for `schema`, which is read as a tool's would be.
    pub fn new(schema: &Json, seed: u64) -> Result<Self, GenerateError> {
        Ok(Self {
            check: compile(schema.clone())?,
            schema: schema.clone(),
            rng: Rng::seed_from_u64(seed),
            compiled: Compiled::default(),
        })
    }

    /// The next value that the schema admits within the default [`Limits`].
    pub fn valid(&mut self) -> Result<Json, GenerateError> {
        let root = self.schema.value();
        let mut draw = Draw::new(root, &mut self.rng, &mut self.compiled);
        let mut obstacle = "it admits nothing, or only values that are too large".to_owned();
        for _ in 0..TRIES {
            let Some(guess) = draw.whole() else { continue };
            match self
                .check
                .check(Json::from(guess).as_str(), &Limits::default())
            {
                Ok(value) => return Ok(value),
                Err(refusal) => obstacle = format!("last try: {}", excerpt(&refusal.to_string())),
            }
        }
        Err(GenerateError::NothingFits(obstacle))
    }

    /// The next value that the schema refuses for one small change.
    pub fn near_miss(&mut self) -> Result<NearMiss, GenerateError> {
        const ORIGINALS: usize = 25;
        for _ in 0..ORIGINALS {
            let original = self.valid()?;
            for _ in 0..TRIES / ORIGINALS {
                let mut changed = original.value().clone();
                let change = miss::change(self.schema.value(), &mut changed, &mut self.rng);
                let value = Json::from(changed);
                if !admits(&self.check, &value) {
                    return Ok(NearMiss {
                        value,
                        original,
                        change,
                    });
                }
            }
        }
        Err(GenerateError::NothingRefused)
    }
}

fn compile(schema: Json) -> Result<ArgumentCheck, InvalidInput> {
    ArgumentCheck::new(&ToolSpec::new("generator", "", Effect::ReadOnly, schema))
}

fn admits(check: &ArgumentCheck, value: &Json) -> bool {
    check.check(value.as_str(), &Limits::default()).is_ok()
}

/// One of `choices`, if there are any.
fn pick<T>(rng: &mut Rng, choices: impl IntoIterator<Item = T>) -> Option<T> {
    use rand::RngExt;
    let mut choices: Vec<T> = choices.into_iter().collect();
    (!choices.is_empty()).then(|| choices.swap_remove(rng.random_range(0..choices.len())))
}
