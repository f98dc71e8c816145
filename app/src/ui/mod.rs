//! The parts that every page is made from. Each has its rules in the style sheet of the same name.

mod clock;
mod controls;
mod layout;
mod status;

pub use clock::Clock;
pub use controls::{button, icon, icon_button, link_button, pager, select, text_field};
pub use layout::{Card, Heading, dotted, figure, modal, tabs};
pub use status::{Tone, badge, bar, bar_in, empty, failure, meter, notice, notice_around, placeholder, stale};
