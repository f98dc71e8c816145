//! Making, listing and revoking one's own API tokens.

use std::sync::Arc;

use axum::{Router, extract::State};
use jiff::SignedDuration;
use portico_api::{
    Code, Problem,
    events::Topic,
    serve::Routes,
    tokens::{CreateToken, ListTokens, NewToken, RevokeToken, Token, TokenList},
};
use portico_batch::words::count;

use super::{Caller, Grant, Kind, Terms, id_of, moment};
use crate::{
    audit::Action,
    front::{Front, Shared},
};

pub const DEFAULT_MAX_DAYS: u32 = 365;
const MAX_TOKENS: usize = 100;
const MAX_NAME_CHARS: usize = 80;

pub fn routes() -> Router<Arc<Front>> {
    Router::new().json(list_tokens).json(create_token).json(revoke_token)
}

fn max_days(front: &Front) -> u32 {
    front.site.as_ref().map_or(DEFAULT_MAX_DAYS, |site| site.config.lifetimes.token_days.get().into())
}

async fn tokens_of(front: &Front, caller: &Caller) -> Result<Vec<Token>, Problem> {
    let owner = &caller.grant.owner;
    let grants = front.credentials.of_user(&owner.user).await?;
    let own = grants.iter().filter(|grant| grant.kind == Kind::Token && grant.owner.uid == owner.uid);
    own.map(|grant| shown(grant)).collect()
}

fn shown(grant: &Grant) -> Result<Token, Problem> {
    Ok(Token {
        id: grant.id.parse()?,
        name: grant.name.clone(),
        read_only: grant.read_only,
        created: moment(grant.created).unwrap_or_default(),
        expires: moment(grant.expires).unwrap_or_default(),
        last_used: moment(grant.last_seen()),
    })
}

async fn list_tokens((State(front), caller): (Shared, Caller), _: ListTokens) -> Result<TokenList, Problem> {
    Ok(TokenList { tokens: tokens_of(&front, &caller).await?, max_days: max_days(&front) })
}

async fn create_token((State(front), caller): (Shared, Caller), request: CreateToken) -> Result<NewToken, Problem> {
    let CreateToken { name, days, read_only } = request;
    let (name, most) = (name.split_whitespace().collect::<Vec<_>>().join(" "), max_days(&front));
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
        let detail = format!("Give the token a name of up to {MAX_NAME_CHARS} characters, to know it by.");
        return Err(Problem::new(Code::InvalidRequest, detail));
    }
    if !(1..=most).contains(&days) {
        return Err(Problem::new(Code::InvalidRequest, format!("A token can last from 1 to {most} days.")));
    }
    let _turn = caller.person.turn.lock().await;
    if tokens_of(&front, &caller).await?.len() >= MAX_TOKENS {
        return Err(Problem::new(Code::LimitReached, format!("You have {MAX_TOKENS} tokens. Revoke one first.")));
    }
    let (owner, lifetime) = (caller.grant.owner.clone(), Some(SignedDuration::from_hours(24 * i64::from(days))));
    let secret = front.credentials.issue(Terms { owner, lifetime, name, read_only, ..Terms::of(Kind::Token) }).await?;
    let grant = front.credentials.find(Kind::Token, &id_of(&secret)).await?.ok_or_else(|| front.not_signed_in())?;
    let access = if read_only { "read-only" } else { "full" };
    front
        .audit(&caller, Action::CreateToken, format!("{} ({access}, {})", grant.name, count(days.into(), "day")))
        .await;
    caller.person.changed(Topic::Tokens);
    Ok(NewToken { secret, token: shown(&grant)? })
}

async fn revoke_token((State(front), caller): (Shared, Caller), request: RevokeToken) -> Result<(), Problem> {
    let token = tokens_of(&front, &caller).await?.into_iter().find(|token| token.id == request.id);
    let token = token.ok_or_else(|| Problem::new(Code::NotFound, "You have no such token."))?;
    front.credentials.revoke(token.id.as_str()).await?;
    front.audit(&caller, Action::RevokeToken, token.name).await;
    caller.person.changed(Topic::Tokens);
    Ok(())
}
