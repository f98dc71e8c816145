//! What a secret grants, and to whom.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, Default, PartialEq, sqlx::Type)]
#[sqlx(rename_all = "snake_case")]
pub enum Kind {
    /// Traded once for a sign-in.
    #[default]
    Link,
    SignIn,
    Token,
    /// Traded once for a pass.
    Ticket,
    /// One browser's way into an app's origin. It counts only while its sign-in does.
    Pass,
}

impl Kind {
    /// Unless a site, or a token's maker, says otherwise.
    pub fn lifetime(self) -> SignedDuration {
        match self {
            Self::Ticket => SignedDuration::from_mins(1),
            Self::Link => SignedDuration::from_hours(12),
            Self::SignIn | Self::Pass => SignedDuration::from_hours(30 * 24),
            Self::Token => SignedDuration::from_hours(90 * 24),
        }
    }
}

/// It is empty in a personal portal, which has only one.
#[derive(Clone, Default, sqlx::FromRow)]
pub struct Owner {
    pub user: String,
    pub uid: u32,
    /// What the provider or the site's proxy called them.
    pub identity: String,
}

/// A grant that is yet to be issued.
#[derive(Default)]
pub struct Terms {
    pub kind: Kind,
    pub owner: Owner,
    pub parent: Option<String>,
    pub scope: String,
    pub lifetime: Option<SignedDuration>,
    pub name: String,
    pub read_only: bool,
    pub id_token: Option<String>,
}

impl Terms {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

/// Times are in Unix seconds.
#[derive(sqlx::FromRow)]
pub struct Grant {
    pub id: String,
    pub kind: Kind,
    #[sqlx(flatten)]
    pub owner: Owner,
    pub parent: Option<String>,
    pub scope: String,
    pub name: String,
    pub read_only: bool,
    pub id_token: Option<String>,
    pub created: i64,
    pub expires: i64,
    #[sqlx(try_from = "i64")]
    pub(super) last_seen: AtomicI64,
    #[sqlx(rename = "last_seen", try_from = "i64")]
    pub(super) last_saved: AtomicI64,
    /// Fires when it is revoked or expires. Sockets that were opened with it close then.
    #[sqlx(skip)]
    pub ended: CancellationToken,
}

pub fn now() -> i64 {
    Timestamp::now().as_second()
}

/// Zero is never.
pub fn moment(seconds: i64) -> Option<Timestamp> {
    Timestamp::from_second(seconds).ok().filter(|_| seconds != 0)
}

impl Grant {
    pub fn touch(&self) {
        self.last_seen.store(now(), Relaxed);
    }

    pub fn last_seen(&self) -> i64 {
        self.last_seen.load(Relaxed)
    }

    pub(super) fn is_current(&self, idle_seconds: i64) -> bool {
        let now = now();
        now < self.expires && (self.kind != Kind::SignIn || now - self.last_seen() <= idle_seconds)
    }
}

/// The id of a secret. It is no secret itself.
pub fn id_of(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
