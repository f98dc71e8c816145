//! Who is at the other end of a connection.
//!
//! Cookies ignore ports, so a browser also sends ours to whatever another account serves on `localhost`. A cookie
//! therefore works only for the account that it was given to.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
};

use http::HeaderMap;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const REQUEST_BYTES: u32 = 72;
/// Within the reply: a netlink header, and then `inet_diag_msg`.
const TYPE_AT: usize = 4;
const UID_AT: usize = 80;
const INODE_AT: usize = 84;

/// It is written into the scope of a sign-in, where only the account counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peer {
    /// `None` where the kernel does not say, and on a site that is not on loopback.
    uid: Option<u32>,
    pub address: Option<IpAddr>,
    /// It came through a site's Unix socket, which only the site's proxy can open.
    pub is_proxy: bool,
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.uid.map_or(Ok(()), |uid| write!(out, "uid={uid}"))
    }
}

impl Peer {
    pub const PROXY: Self = Self { uid: None, address: None, is_proxy: true };

    pub fn own_account() -> Self {
        Self { uid: Some(rustix::process::geteuid().as_raw()), ..Self::default() }
    }

    pub fn at(theirs: SocketAddr) -> Self {
        Self { address: Some(theirs.ip().to_canonical()), ..Self::default() }
    }

    pub fn on_loopback(theirs: SocketAddr, ours: SocketAddr) -> Self {
        Self { uid: owner(theirs, ours).ok().flatten(), ..Self::at(theirs) }
    }

    /// The proxy adds the last address, and the client may have made up those before it.
    pub fn behind_proxy(self, headers: &HeaderMap) -> Self {
        let last = || {
            headers
                .get_all("x-forwarded-for")
                .iter()
                .next_back()?
                .to_str()
                .ok()?
                .rsplit(',')
                .next()?
                .trim()
                .parse()
                .ok()
        };
        if self.is_proxy { Self { address: last(), ..self } } else { self }
    }
}

/// Asks the kernel about one socket, as `ss` does (see sock_diag(7)). `/proc/net/tcp` would list them all.
fn owner(theirs: SocketAddr, ours: SocketAddr) -> io::Result<Option<u32>> {
    let address = |end: SocketAddr| match end.ip() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let family = if theirs.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let header =
        [&REQUEST_BYTES.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &NLM_F_REQUEST.to_ne_bytes(), &[0; 8]];
    let (any_state, any_interface, any_cookie) = ([0xff; 4], [0; 4], [0xff; 8]);
    let kind = [&[family.as_raw() as u8, IPPROTO_TCP, 0, 0][..], &any_state];
    let ports = [theirs.port().to_be_bytes(), ours.port().to_be_bytes()];
    let socket = [ports.as_flattened(), &address(theirs), &address(ours), &any_interface, &any_cookie].concat();

    let kernel =
        net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG))?;
    net::send(&kernel, &[header.concat(), kind.concat(), socket].concat(), SendFlags::DONTWAIT)?;
    let mut reply = [0; 128];
    net::recv(&kernel, &mut reply, RecvFlags::DONTWAIT)?;
    let number = |at: usize| u32::from_ne_bytes([reply[at], reply[at + 1], reply[at + 2], reply[at + 3]]);
    // A socket that has been closed has no inode, and then passes for root's.
    let is_open = reply[TYPE_AT..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes()) && number(INODE_AT) != 0;
    Ok(is_open.then(|| number(UID_AT)))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_its_owners_only_while_it_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_accepted, theirs) = listener.accept().unwrap();
        assert_eq!(Peer::on_loopback(theirs, ours).uid, Peer::own_account().uid);
        drop(client);
        assert_eq!(Peer::on_loopback(theirs, ours).uid, None);
    }
}
