-- Everything that lets someone in. Only a secret's SHA-256 is kept.
create table credentials (
    id text primary key not null,
    kind text not null,
    -- The sign-in that this one ends with.
    parent text references credentials on delete cascade,
    -- The session and the connecting account that it is limited to, if any.
    scope text not null,
    -- Unix time.
    expires integer not null
);

create index credentials_by_parent on credentials (parent);

-- In the form that tower-sessions-sqlx-store reads.
create table tower_sessions (
    id text primary key not null,
    data blob not null,
    expiry_date integer not null
);
