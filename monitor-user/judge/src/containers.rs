//! Which of a pod's containers a process runs in.

use whoasked_record::{Container, Pod, ProcessId};

use crate::{court::Court, verdict::Cause};

impl Court {
    /// The container of `process`, or else that of the agent which holds the session.
    pub fn container(&self, process: Option<ProcessId>, cause: &Cause) -> Option<&Container> {
        let agent = || self.sessions.get(cause.session?)?.holders.last().copied();
        let cgroup = process.into_iter().chain(agent()).find_map(|id| self.cgroup_of(id));
        self.sandbox.container_in(cgroup.unwrap_or_default())
    }

    /// The pod as a judgement names it.
    pub fn pod(&self, process: Option<ProcessId>, cause: &Cause) -> Option<Pod> {
        let mut pod = self.sandbox.pod.clone()?;
        if let Some(container) = self.container(process, cause) {
            (pod.container, pod.image) = (container.name.clone(), container.image.clone());
        }
        Some(pod)
    }
}
