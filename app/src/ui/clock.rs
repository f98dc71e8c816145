//! The time. A page is first drawn at the server's time and in UTC; the browser's clock and zone take over afterwards.

use std::time::Duration;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use js_sys::Date;
use leptos::prelude::*;

use crate::data::{pause, while_shown};

const TICK: Duration = Duration::from_secs(1);
/// A smaller difference is the time that the page took to load. A larger one is a computer whose clock is wrong.
const TRUSTED_SKEW_SECONDS: i64 = 60;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Clone, Copy)]
pub struct Clock {
    seconds: RwSignal<i64>,
    is_awake: RwSignal<bool>,
}

impl Clock {
    pub fn start() -> Self {
        let of_server = SharedValue::new(|| Timestamp::now().as_second()).into_inner();
        let clock = Self { seconds: RwSignal::new(of_server), is_awake: RwSignal::new(false) };
        while_shown(move || async move {
            let of_browser = || (Date::now() / 1000.0) as i64;
            let skew = Some(of_server - of_browser()).filter(|skew| skew.abs() > TRUSTED_SKEW_SECONDS).unwrap_or(0);
            clock.is_awake.set(true);
            loop {
                clock.seconds.set(of_browser() + skew);
                pause(TICK).await;
            }
        });
        clock
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// False until the page is hydrated. Controls that need the wasm are disabled until then.
    pub fn is_awake(self) -> bool {
        self.is_awake.get()
    }

    pub fn now(self) -> Timestamp {
        Timestamp::from_second(self.seconds.get()).unwrap_or_default()
    }

    fn local(self, time: Timestamp) -> DateTime {
        let minutes_west = || Date::new(&(time.as_millisecond() as f64).into()).get_timezone_offset() as i32;
        let offset = if self.is_awake() { -60 * minutes_west() } else { 0 };
        Offset::from_seconds(offset).unwrap_or(Offset::UTC).to_datetime(time)
    }

    /// `2027-01-31T09:26`, as a field for a date and time holds it.
    pub fn to_field(self, time: Timestamp) -> String {
        let at = self.local(time);
        format!("{:04}-{:02}-{:02}T{:02}:{:02}", at.year(), at.month(), at.day(), at.hour(), at.minute())
    }

    /// The browser reads such text in its own zone.
    pub fn from_field(text: &str) -> Option<Timestamp> {
        let milliseconds = Some(Date::new(&text.into()).get_time()).filter(|time| *time >= 0.0)?;
        Timestamp::from_millisecond(milliseconds as i64).ok()
    }

    /// `Today 09:26`, `Yesterday 17:40`, `28 Dec 17:40` or `28 Dec 2025`.
    pub fn moment(self, time: Timestamp) -> impl IntoView {
        move || {
            let (then, today) = (self.local(time), self.local(untrack(|| self.now())).date());
            let date = format!("{} {}", then.day(), MONTHS[then.month() as usize - 1]);
            let day = match then.date() {
                day if day == today => "Today",
                day if today.yesterday().is_ok_and(|yesterday| day == yesterday) => "Yesterday",
                day if today.tomorrow().is_ok_and(|tomorrow| day == tomorrow) => "Tomorrow",
                day if day.year() == today.year() => &date,
                day => return format!("{date} {}", day.year()),
            };
            format!("{day} {:02}:{:02}{}", then.hour(), then.minute(), if self.is_awake() { "" } else { " UTC" })
        }
    }
}
