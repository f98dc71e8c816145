-- Whose it is. In a personal portal these stay empty. The uid keeps a name that is given out again from inheriting.
alter table credentials add column user text not null default '';
alter table credentials add column uid integer not null default 0;
-- What the provider called them.
alter table credentials add column identity text not null default '';
-- Of a token.
alter table credentials add column name text not null default '';
alter table credentials add column read_only integer not null default 0;
-- Of a sign-in, for signing out at the provider.
alter table credentials add column id_token text;
-- Unix time. Zero is never.
alter table credentials add column created integer not null default 0;
alter table credentials add column last_seen integer not null default 0;

update credentials set created = expires - 90 * 86400, name = 'From the command line' where kind = 'token';

create index credentials_by_user on credentials (user, kind);

create table audit (
    id integer primary key,
    at integer not null,
    user text not null,
    action text not null,
    detail text not null,
    address text,
    token text
);

create index audit_by_user on audit (user, action, id);
