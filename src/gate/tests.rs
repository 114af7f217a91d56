//! Races of approvers, clients, time and the session's end, on a real gate and ledger.

use std::collections::HashMap;

use http::HeaderMap;
use parking_lot::Mutex;
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Admitted, Objection, Payload, Proof, Sender, Transport, session::Lease, *};
use crate::{
    body::cutter::{Cut, Cutter},
    model::{Channel, Holder, Mode, Review, Scheme, SessionRecord, SessionState, Target},
    policy::{Decision, Rules},
    sys::home::Home,
};

const ASK_TIMEOUT: Duration = Duration::from_millis(30);

/// A step is begun and not waited for, so it races with those around it.
#[derive(Clone, Debug)]
enum Step {
    /// There are few amounts, so that most writes are retries of others.
    Write {
        amount: u8,
        is_answered: bool,
    },
    Approve(Index),
    Deny(Index),
    Resolve(Index),
    Correct(Index),
    Disconnect(Index),
    /// The adapter drops the write's future, wherever it has come to.
    Cancel(Index),
    HandTo(Holder),
    End,
    Wait(Duration),
}

/// A step, and how many turns the other tasks get after it.
fn step() -> impl Strategy<Value = (Step, u8)> {
    let write = |(amount, is_answered)| Step::Write { amount, is_answered };
    let step = prop_oneof![
        24 => (0..3u8, prop::bool::weighted(0.9)).prop_map(write),
        20 => any::<Index>().prop_map(Step::Approve),
        4 => any::<Index>().prop_map(Step::Deny),
        3 => any::<Index>().prop_map(Step::Resolve),
        1 => any::<Index>().prop_map(Step::Correct),
        10 => any::<Index>().prop_map(Step::Disconnect),
        6 => any::<Index>().prop_map(Step::Cancel),
        2 => Just(Step::HandTo(Holder::Person)),
        8 => Just(Step::HandTo(Holder::Guard)),
        1 => Just(Step::End),
        16 => (0..3u64).prop_map(|ms| Step::Wait(Duration::from_millis(ms))),
        2 => Just(Step::Wait(ASK_TIMEOUT)),
    ];
    (step, 0..4u8)
}

/// What was so when a client was given its clearance.
#[derive(Debug)]
struct Cleared {
    had_gone: bool,
    /// Whether it was given a lease too, and so put bytes on the wire.
    left: bool,
}

struct Payment {
    target: Target,
    path: String,
    headers: HeaderMap,
}

impl Payment {
    fn of(amount: u8) -> Self {
        let target = Target::parse(Scheme::Https, "shop.test").unwrap();
        Self { target, path: format!("/pay/{amount}"), headers: HeaderMap::new() }
    }
}

impl Payload for Payment {
    fn action(&self) -> Action<'_> {
        let Self { target, path, headers } = self;
        Action { channel: Channel::Http, method: "POST", target, path, query: None, headers, has_body: true }
    }

    fn sender(&self) -> Sender<'_> {
        Sender::Watched(None)
    }

    fn size(&self) -> u64 {
        3
    }

    fn inspect<T>(&self, look: impl FnOnce(Request<'_>) -> T) -> T {
        look(Request::new(self.action(), None))
    }

    fn summarise(&mut self) -> Cut {
        Cutter::of(&self.headers, b"pay").finish(true)
    }

    fn objection(&self, _: &Decision, _: Mode) -> Option<Objection> {
        None
    }
}

struct Site {
    is_answered: bool,
}

impl Transport<Payment> for Site {
    type Connection = ();

    async fn connect(&mut self, _: &Payment) -> Result<(), SendOutcome> {
        Ok(())
    }

    async fn send(&mut self, (): (), _: &mut Payment, _: Lease) -> SendOutcome {
        if self.is_answered { SendOutcome::Sent(None) } else { SendOutcome::Unknown("hung up".into()) }
    }
}

/// A gate in mode `ask`.
async fn open_gate(home: &Home, ask_timeout: Duration) -> Arc<Gate> {
    let record = SessionRecord { id: "s".into(), mode: Mode::Ask, ..SessionRecord::default() };
    let rules = Rules::new(Mode::Off, Arc::default(), Mode::Ask, Arc::default());
    let config = GateConfig {
        learner: None,
        simulated: None,
        staging: None,
        max_blocked: 1000,
        ask_timeout,
        judge: None,
        plan: None,
        users: super::Users::new(None),
    };
    let gate = Gate::new(
        Session::new(record, rules, Arc::default(), &[0; 32], false),
        Ledger::in_home(home).unwrap(),
        config,
    );
    gate.save().await.unwrap();
    gate
}

struct World {
    gate: Arc<Gate>,
    clients: Vec<(CancellationToken, JoinHandle<()>)>,
    approvers: Vec<JoinHandle<()>>,
    /// By the number of the client, which its write has as its mark.
    cleared: Arc<Mutex<HashMap<String, Cleared>>>,
    /// The writes that the ledger has let an approver approve.
    approved: Arc<Mutex<Vec<String>>>,
}

impl World {
    async fn new(home: &Home) -> Self {
        let gate = open_gate(home, ASK_TIMEOUT).await;
        Self { gate, clients: vec![], approvers: vec![], cleared: Arc::default(), approved: Arc::default() }
    }

    async fn take(&mut self, step: Step) {
        let recent = &self.clients[self.clients.len().saturating_sub(3)..];
        match step {
            Step::Write { amount, is_answered } => self.write(amount, is_answered),
            Step::Approve(at) => self.rule(at, Review::Approve),
            Step::Deny(at) => self.rule(at, Review::Deny),
            Step::Resolve(at) => self.rule(at, Review::Resolve { applied: false }),
            Step::Correct(at) => self.rule(at, Review::Correct { applied: true }),
            Step::Disconnect(_) | Step::Cancel(_) if recent.is_empty() => {}
            Step::Disconnect(at) => at.get(recent).0.cancel(),
            Step::Cancel(at) => at.get(recent).1.abort(),
            Step::HandTo(holder) => drop(self.gate.session.turn.hand_to(holder).await),
            Step::End => self.gate.session.turn.end(),
            Step::Wait(time) => tokio::time::sleep(time).await,
        }
    }

    /// Does what an adapter does.
    fn write(&mut self, amount: u8, is_answered: bool) {
        let (gate, cleared, gone) = (self.gate.clone(), self.cleared.clone(), CancellationToken::new());
        let (number, theirs) = (self.clients.len().to_string(), gone.clone());
        let client = async move {
            let payment = Payment::of(amount);
            let (arrival, epoch) =
                (Arrival { mark: Some(number.clone()), ..gate.arrive() }, gate.session.turn.now());
            let Admitted::Allowed(Proof::Write(clearance)) =
                gate.admit(arrival, payment, gone.cancelled()).await
            else {
                return;
            };
            let now = gate.session.turn.now();
            let is_void = now.is_over() || (epoch.holder() == Holder::Person && now != epoch);
            cleared.lock().insert(number, Cleared { had_gone: gone.is_cancelled(), left: !is_void });
            let write = clearance.send(&mut Site { is_answered }).await;
            assert_eq!(write.state == State::NotSent, is_void);
        };
        self.clients.push((theirs, tokio::spawn(client)));
    }

    /// Rules on one of the latest writes, in whatever state it is.
    fn rule(&mut self, at: Index, review: Review) {
        let (ledger, approved) = (self.gate.ledger.clone(), self.approved.clone());
        self.approvers.push(tokio::spawn(async move {
            let writes = ledger.fold_writes("s", 0, Vec::new(), Vec::push).await.unwrap();
            let Some(write) = writes.iter().rev().nth(at.index(3)) else { return };
            match ledger.review(write.id.clone(), None, review, "ann".into()).await {
                Ok(write) if write.state == State::Approved => approved.lock().push(write.id),
                Err(crate::ledger::Error::Store(cause)) => panic!("{cause}"),
                _ => {}
            }
        }));
    }

    /// Lets all that was begun end, and gives the events of each write.
    async fn histories(&mut self) -> HashMap<String, Vec<Write>> {
        for task in self.approvers.drain(..).chain(self.clients.drain(..).map(|(_, task)| task)) {
            assert!(!task.await.is_err_and(|error| error.is_panic()));
        }
        // An open session's record settles nothing, and is committed after all that was queued.
        assert_eq!(self.gate.session.record().state, SessionState::Open);
        self.gate.save().await.unwrap();
        let (mut histories, mut after) = (HashMap::<_, Vec<_>>::new(), 0);
        loop {
            let page = self.gate.ledger.events(None, after).await.unwrap();
            let Some(last) = page.last() else { return histories };
            after = last.seq;
            page.into_iter().for_each(|event| histories.entry(event.id.clone()).or_default().push(event));
        }
    }

    async fn check(mut self) {
        let histories = self.histories().await;
        let (mut cleared, mut approved) = (self.cleared.lock(), self.approved.lock());
        for (id, history) in &histories {
            let (first, last) = (&history[0], &history[history.len() - 1]);
            let steps: Vec<_> = history.iter().map(|event| (event.state, event.reason)).collect();
            let is_a_retry = first.retry_of.is_some() && steps.len() == 1;
            assert!(
                is_a_retry || matches!(first.state, State::Held | State::Sending | State::Blocked),
                "{steps:?}"
            );
            assert!(steps.windows(2).all(|pair| pair[0].0.may_become(pair[1].0)), "illegal: {steps:?}");
            assert!(!last.is_under_way(), "left open: {steps:?}");

            let client = cleared.remove(last.mark.as_ref().unwrap());
            let has_left = matches!(last.state, State::Sent | State::Unknown | State::Resolved);
            assert_eq!(has_left, client.as_ref().is_some_and(|it| it.left), "{steps:?} of {client:?}");
            let Some(client) = client else { continue };
            let approval = match (first.state, first.reason) {
                (State::Sending, Reason::Person) => continue,
                (State::Held, _) => {
                    assert!(!client.had_gone, "cleared for a client that had gone: {steps:?}");
                    id
                }
                _ => first.duplicate_of.as_ref().expect("cleared with no approval"),
            };
            let duplicate = &histories[approval];
            assert_eq!(duplicate[0].request, first.request, "cleared by the approval of another write");
            assert!(duplicate.iter().all(|event| event.state != State::Denied), "cleared though denied");
            let at = approved.iter().position(|id| id == approval).expect("its approval is used, or absent");
            approved.swap_remove(at);
            assert!(!approved.contains(approval), "one write was approved twice");
        }
        assert!(cleared.is_empty(), "cleared, and not in the ledger: {cleared:?}");
        let session = &self.gate.session;
        assert_eq!([&session.writing, &session.sending, &session.holding].map(|it| it.count()), [0; 3]);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        max_shrink_iters: 64,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn in_any_race_an_approval_clears_one_write_at_most(steps in prop::collection::vec(step(), 10..60)) {
        let folder = tempfile::tempdir().unwrap();
        // On one thread, a client sees the world just as the gate left it. The ledger has its own.
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let mut world = World::new(&Home::open(&folder.path().join("home")).unwrap()).await;
            for (step, turns) in steps {
                world.take(step).await;
                for _ in 0..turns {
                    tokio::task::yield_now().await;
                }
            }
            world.check().await;
        });
    }
}

/// Makes a payment, and returns once it is held. The future approves it, and gives what the gate makes of that.
async fn hold_payment(gate: &Arc<Gate>, amount: u8) -> impl Future<Output = Admitted<Payment>> + use<> {
    let (gate, own) = (gate.clone(), gate.clone());
    let held_before = gate.ledger.pending().await.unwrap().len();
    let client =
        tokio::spawn(
            async move { own.admit(own.arrive(), Payment::of(amount), std::future::pending()).await },
        );
    let held = loop {
        if let Some(held) = gate.ledger.pending().await.unwrap().into_iter().nth(held_before) {
            break held;
        }
        assert!(!client.is_finished(), "the payment was not held");
        tokio::time::sleep(Duration::from_millis(1)).await;
    };
    async move {
        gate.ledger.review(held.id, None, Review::Approve, "ann".into()).await.unwrap();
        client.await.unwrap()
    }
}

/// Holds a payment of 1 and one of `amount`. The first is sent to `site`, and the ledger refuses its
/// outcome. Then the second is approved. Returns why that was refused, if it was.
async fn refusal_after_an_unrecorded_outcome(mut site: Site, amount: u8) -> Option<(State, Reason)> {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::open(&folder.path().join("home")).unwrap();
    let gate = open_gate(&home, Duration::from_secs(60)).await;
    let approve_first = hold_payment(&gate, 1).await;
    let approve_second = hold_payment(&gate, amount).await;
    let Admitted::Allowed(Proof::Write(first)) = approve_first.await else { panic!("the first was refused") };

    // The ledger can now neither update this row nor find it by its identity.
    let damage = "UPDATE writes SET json = 'damaged', head = NULL, place = NULL WHERE id = ?";
    let db = rusqlite::Connection::open(home.path().join("ledger.db")).unwrap();
    assert_eq!(db.execute(damage, [&first.write().id]).unwrap(), 1);
    first.send(&mut site).await;
    assert!(!gate.is_all_recorded());

    match approve_second.await {
        Admitted::Allowed(Proof::Write(_)) => None,
        Admitted::Refused(write) => Some((write.state, write.reason)),
        _ => panic!("the second was neither cleared nor refused"),
    }
}

#[tokio::test]
async fn an_approval_does_not_repeat_a_write_whose_unknown_outcome_the_ledger_refused() {
    let refusal = refusal_after_an_unrecorded_outcome(Site { is_answered: false }, 1).await;
    assert_eq!(refusal, Some((State::NotSent, Reason::DuplicateOfUnknown)));

    // Controls: a different write goes, and so does an equal one if the first was answered.
    assert_eq!(refusal_after_an_unrecorded_outcome(Site { is_answered: false }, 2).await, None);
    assert_eq!(refusal_after_an_unrecorded_outcome(Site { is_answered: true }, 1).await, None);
}
