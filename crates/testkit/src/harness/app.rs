//! The two things that a test supplies: the program that is crashed, and the world that is not.

use std::path::PathBuf;

use stepgate_core::{BoxError, Driver, Gate, NewRun, RunId, Session, async_trait};

use crate::{Act, TestRun};

/// One process of the program under test: a [`Driver`], or a loop of your own. A crash drops it,
/// with all that it has in memory.
///
/// Each method must go on until the run is waiting, paused or over.
#[async_trait]
pub trait App: Send + 'static {
    /// The gate, built from the builder that the harness gave.
    fn gate(&self) -> &Gate;

    /// The loop.
    async fn drive(&mut self, session: Session) -> Result<(), BoxError>;

    /// Begins `run`, which keeps its id.
    async fn start(&mut self, run: NewRun) -> Result<(), BoxError> {
        let session = self.gate().begin(run).await?;
        self.drive(session).await
    }

    /// Goes on with a stored run, or with a child of it.
    async fn resume(&mut self, run: &RunId) -> Result<(), BoxError> {
        let session = self.gate().attach(run).await?;
        self.drive(session).await
    }
}

#[async_trait]
impl App for Driver {
    fn gate(&self) -> &Gate {
        Driver::gate(self)
    }

    async fn drive(&mut self, session: Session) -> Result<(), BoxError> {
        Ok(Driver::drive(self, session).await.map(drop)?)
    }

    async fn start(&mut self, run: NewRun) -> Result<(), BoxError> {
        Ok(Driver::start(self, run).await.map(drop)?)
    }

    async fn resume(&mut self, run: &RunId) -> Result<(), BoxError> {
        Ok(Driver::resume(self, run).await.map(drop)?)
    }
}

/// What outlives a crash: the files or services that real tools act on, and the people around the
/// run. Each trial gets a new one.
#[async_trait]
pub trait World: Send + Sync + 'static {
    /// Where the run's SQLite file is to be made. Without one, the store is in memory.
    fn database(&self) -> Option<PathBuf> {
        None
    }

    /// Says what a person does next, when the run has come to rest and no rule answers it. `None`
    /// ends the trial, and an error fails it.
    fn act(&mut self, so_far: &TestRun) -> Result<Option<Act>, BoxError> {
        let _ = so_far;
        Ok(None)
    }

    /// Looks at the world after a trial. An error fails it.
    async fn check(&self, run: &TestRun) -> Result<(), BoxError> {
        let _ = run;
        Ok(())
    }
}

impl World for () {}
