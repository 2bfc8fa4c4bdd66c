//! What the probes capture is what the server saw. No store holds plaintext, so this uses the
//! sensor itself.

use std::{collections::BTreeMap, process::Stdio};

use whoasked_fixtures::{Scenario, Stage, Transport};
use whoasked_record::Time;
use whoasked_sensor::{Cgroup, Config, Direction, Observation, Sandbox, Sensor};

use crate::run::{can_run, stage};

const COLD_STARTS: usize = 20;

#[test]
fn equals_the_servers_over_websocket() {
    assert_exact(Transport::WebSocket);
}

#[test]
fn equals_the_servers_over_http() {
    assert_exact(Transport::Http);
}

#[derive(Default)]
struct Captured {
    sent: Vec<u8>,
    received: Vec<u8>,
}

fn assert_exact(transport: Transport) {
    if !can_run() {
        return;
    }
    for start in 1..=COLD_STARTS {
        let stage = stage(Scenario { transport, ..Scenario::founding() }, Vec::new());
        let mut captured = capture(&stage);
        let served = stage.model.connections();
        assert!(served.iter().any(|connection| connection.model_requests > 0));

        for connection in served.iter().filter(|connection| !connection.sent.is_empty()) {
            // The agent reads all that the model says, but may exit before another reply is in.
            let found = captured.iter().position(|it| {
                it.sent == connection.sent
                    && (it.received == connection.received
                        || connection.model_requests == 0
                            && connection.received.starts_with(&it.received))
            });
            let Some(index) = found else {
                let sizes: Vec<_> =
                    captured.iter().map(|it| (it.sent.len(), it.received.len())).collect();
                let (sent, received) = (connection.sent.len(), connection.received.len());
                panic!(
                    "start {start}: ({sent}, {received}) for {} is not in {sizes:?}",
                    connection.host
                );
            };
            captured.remove(index);
        }
        assert!(
            captured.is_empty(),
            "start {start}: bytes were captured that the server never saw"
        );
    }
}

/// Runs the agent under a new sensor, which knows no binary yet.
fn capture(stage: &Stage) -> Vec<Captured> {
    let mut connections = BTreeMap::<u64, Captured>::new();
    let mut observer = |_: &mut Sandbox, _: Time, observation: Observation<'_>| match observation {
        Observation::Plaintext { connection, direction, bytes } => {
            let captured = connections.entry(connection).or_default();
            match direction {
                Direction::Sent => captured.sent.extend(bytes),
                Direction::Received => captured.received.extend(bytes),
            }
        }
        Observation::Lost { .. } => panic!("{observation:?}"),
        _ => {}
    };

    let mut sensor = Sensor::start(Config::default()).unwrap();
    let cgroup = Cgroup::create().unwrap();
    let sandbox = sensor.watch(cgroup.path()).unwrap();
    let mut command = stage.unwatched();
    cgroup.enclose(&mut command, None).unwrap();
    let mut agent = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while agent.try_wait().unwrap().is_none() || sensor.population(sandbox) > 0 {
        sensor.poll(&mut observer).unwrap();
    }
    sensor.unwatch(sandbox, &mut observer);
    assert!(agent.wait().unwrap().success());
    connections.into_values().collect()
}
