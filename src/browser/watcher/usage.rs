//! How a tab has been used lately, and so what caused a request that it sends now. In doubt the cause
//! is a gesture, since the others are taken as signs of background traffic.

use std::time::{Duration, Instant};

use crate::model::Trigger;

/// How long after a gesture, typing or a page's load a request is put down to it.
const WINDOW: Duration = Duration::from_secs(3);
/// How long after an answer a request continues the chain of the one that was answered.
const CHAIN_WINDOW: Duration = Duration::from_millis(1500);
/// How long a control that has already sent a write is named for further requests.
const NAMED: Duration = Duration::from_secs(1);
/// Polling would make a chain endless.
const MAX_HOPS: u8 = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub trigger: Trigger,
    pub control: Option<String>,
    /// How many answers lie between the gesture and the request.
    hops: u8,
}

impl From<Trigger> for Cause {
    fn from(trigger: Trigger) -> Self {
        Self { trigger, control: None, hops: 0 }
    }
}

/// A gesture, or the answer to a request that one caused.
struct Impulse {
    at: Instant,
    cause: Cause,
    /// Whether a likely write has come of it, so that none is still expected.
    is_spent: bool,
}

#[derive(Default)]
pub struct Usage {
    gesture: Option<Impulse>,
    chain: Option<Impulse>,
    typed: Option<Instant>,
    load: Load,
    /// The control that opened the dialog that is showing.
    asking: Option<String>,
}

#[derive(Default)]
enum Load {
    UnderWay,
    Ended(Instant),
    /// The page has been used, or was there before the watcher.
    #[default]
    Past,
}

impl Usage {
    pub fn navigated(&mut self) {
        *self = Self { load: Load::UnderWay, ..Self::default() };
    }

    pub fn loaded(&mut self, now: Instant) {
        if matches!(self.load, Load::UnderWay) {
            self.load = Load::Ended(now);
        }
    }

    pub fn gesture(&mut self, control: Option<String>, now: Instant) {
        let cause = Cause { control, ..Trigger::Gesture.into() };
        (self.gesture, self.load) = (Some(Impulse { at: now, cause, is_spent: false }), Load::Past);
    }

    pub fn typing(&mut self, now: Instant) {
        (self.typed, self.load) = (Some(now), Load::Past);
    }

    pub fn dialog_opened(&mut self, now: Instant) {
        self.asking = self.cause(false, now).control;
    }

    /// However long the dialog showed, the gesture goes on from here.
    pub fn dialog_closed(&mut self, now: Instant) {
        let control = self.asking.take();
        self.gesture(control, now);
    }

    /// A request that `cause` led to has been answered, and the page may follow it with another.
    pub fn answered(&mut self, cause: Cause, was_a_write: bool, now: Instant) {
        if cause.trigger == Trigger::Gesture && cause.hops < MAX_HOPS {
            let cause = Cause { hops: cause.hops + 1, ..cause };
            self.chain = Some(Impulse { at: now, cause, is_spent: was_a_write });
        }
    }

    pub fn cause(&mut self, is_a_write: bool, now: Instant) -> Cause {
        let is_within = |at: Instant, window| now.saturating_duration_since(at) < window;
        let typed = self.typed.filter(|&at| is_within(at, WINDOW));
        let gesture = self.gesture.as_mut().filter(|it| is_within(it.at, WINDOW));
        let chain = self.chain.as_mut().filter(|it| is_within(it.at, CHAIN_WINDOW));
        let is_expected = gesture.iter().chain(&chain).any(|it| !it.is_spent);
        match gesture.into_iter().chain(chain).max_by_key(|it| it.at) {
            Some(latest) if typed.is_none_or(|typed| typed <= latest.at) => {
                let is_named = !latest.is_spent || is_within(latest.at, NAMED);
                latest.is_spent |= is_a_write;
                Cause { control: latest.cause.control.clone().filter(|_| is_named), ..latest.cause }
            }
            // Either the typing sent it, or the gesture before did so late.
            Some(latest) if is_expected => Cause { control: None, ..latest.cause },
            _ if typed.is_some() => Trigger::Typing.into(),
            _ => match self.load {
                Load::UnderWay => Trigger::Load.into(),
                Load::Ended(at) if is_within(at, WINDOW) => Trigger::Load.into(),
                _ => Trigger::Idle.into(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Trigger::*, *};

    /// A tab that has just loaded, and a clock in milliseconds.
    fn tab() -> (Usage, impl Fn(u64) -> Instant) {
        let (mut usage, start) = (Usage::default(), Instant::now());
        usage.navigated();
        usage.loaded(start);
        (usage, move |millis| start + Duration::from_millis(millis))
    }

    #[track_caller]
    fn is(cause: Cause, trigger: Trigger, control: Option<&str>) {
        assert_eq!((cause.trigger, cause.control.as_deref()), (trigger, control));
    }

    #[test]
    fn each_cause_fades() {
        let (mut tab, at) = tab();
        is(tab.cause(true, at(100)), Load, None);
        is(tab.cause(true, at(4000)), Idle, None);
        tab.gesture(Some("Save".into()), at(5000));
        is(tab.cause(true, at(7000)), Gesture, Some("Save"));
        is(tab.cause(true, at(7100)), Gesture, None);
        is(tab.cause(true, at(8100)), Idle, None);
        tab.typing(at(9000));
        is(tab.cause(true, at(9500)), Typing, None);
        is(tab.cause(true, at(12_500)), Idle, None);
    }

    #[test]
    fn typing_does_not_hide_a_gesture_that_has_sent_nothing_yet() {
        let (mut tab, at) = tab();
        tab.gesture(Some("Save".into()), at(0));
        tab.typing(at(10));
        is(tab.cause(true, at(20)), Gesture, None);
        is(tab.cause(true, at(500)), Gesture, None);
        tab.gesture(Some("Save".into()), at(600));
        is(tab.cause(true, at(610)), Gesture, Some("Save"));
        tab.typing(at(620));
        is(tab.cause(true, at(630)), Typing, None);
    }

    #[test]
    fn a_gesture_outlasts_a_dialog_and_a_short_chain() {
        let (mut tab, at) = tab();
        tab.gesture(Some("Delete".into()), at(0));
        tab.dialog_opened(at(5));
        tab.dialog_closed(at(60_000));
        let mut cause = tab.cause(true, at(60_001));
        for hop in 1..=u64::from(MAX_HOPS) + 1 {
            is(cause.clone(), Gesture, Some("Delete"));
            tab.answered(cause, true, at(60_000 + hop * 10_000));
            cause = tab.cause(true, at(60_010 + hop * 10_000));
        }
        is(cause, Idle, None);
    }
}
