//! A model's adapter, as the subject of a grading.

use std::sync::Arc;

use stepgate_core::model::{Declaration, Detection, Model, ModelInfo, RetryPolicy};

use super::{Check, Live, LiveBody, Sampling, StagedBody, Staging};
use crate::fault::{Checked, Fault};
use crate::grading::Subject;
use crate::trial::Trial;
use crate::workspace::Workspace;
use crate::{Group, Stage};

pub(crate) struct ModelSubject {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) stage: Option<Box<dyn Stage>>,
    pub(crate) sampling: Sampling,
    pub(crate) workspace: Workspace,
}

impl Subject for ModelSubject {
    type Staged = StagedBody;
    type Live = LiveBody;

    fn checks(group: Group) -> &'static [Check] {
        super::of(group)
    }

    fn info(&self) -> ModelInfo {
        self.model.info().clone()
    }

    fn declaration(&self) -> Declaration {
        self.model.declaration()
    }

    async fn detect(&self) -> Detection {
        self.model.detect().await
    }

    async fn run_staged(&self, body: StagedBody) -> Checked {
        let stage = self.stage.as_deref();
        let stage = stage.ok_or(Fault::Skipped("no fake provider is set up for it"))?;
        let name = &self.model.info().name;
        body(&Staging::new(stage, name, self.sampling, &self.workspace)).await
    }

    async fn run_live(&self, body: LiveBody) -> Checked {
        let live = Live {
            trial: Trial::new(self.model.clone(), RetryPolicy::default()),
            sampling: self.sampling,
            workspace: &self.workspace,
        };
        body(&live).await
    }
}
