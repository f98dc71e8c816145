//! The few calls of Linux-PAM that a login needs. They are declared here, so a build needs the library but no headers.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void},
    os::unix::ffi::OsStrExt,
    ptr,
};

use anyhow::{Result, bail, ensure};
use portico_launcher::protocol::Refusal;

const SUCCESS: c_int = 0;
const PERM_DENIED: c_int = 6;
const AUTH_ERR: c_int = 7;
const USER_UNKNOWN: c_int = 10;
const NEW_AUTHTOK_REQD: c_int = 12;
const ACCT_EXPIRED: c_int = 13;
const CONV_ERR: c_int = 19;
const AUTHTOK_EXPIRED: c_int = 27;

const SILENT: c_int = 0x8000;
const ESTABLISH_CRED: c_int = 2;
const DELETE_CRED: c_int = 4;
const ITEM_TTY: c_int = 3;
const ITEM_RHOST: c_int = 4;

type Handle = *mut c_void;

#[repr(C)]
struct Conversation(extern "C" fn(c_int, *const c_void, *mut c_void, *mut c_void) -> c_int, *mut c_void);

#[link(name = "libpam.so.0", kind = "dylib", modifiers = "+verbatim")]
unsafe extern "C" {
    fn pam_start(service: *const c_char, user: *const c_char, talk: *const Conversation, out: *mut Handle) -> c_int;
    fn pam_set_item(handle: Handle, item: c_int, value: *const c_void) -> c_int;
    fn pam_acct_mgmt(handle: Handle, flags: c_int) -> c_int;
    fn pam_setcred(handle: Handle, flags: c_int) -> c_int;
    fn pam_open_session(handle: Handle, flags: c_int) -> c_int;
    fn pam_close_session(handle: Handle, flags: c_int) -> c_int;
    fn pam_getenvlist(handle: Handle) -> *const *const c_char;
    fn pam_end(handle: Handle, status: c_int) -> c_int;
}

/// Nobody is there to answer a module's questions.
extern "C" fn say_nothing(_: c_int, _: *const c_void, _: *mut c_void, _: *mut c_void) -> c_int {
    CONV_ERR
}

/// `handle` is one that `pam_start` gave, and only `drop` ends it. Dropping it also closes its session.
pub struct Pam {
    handle: Handle,
    has_credentials: bool,
    has_session: bool,
}

impl Pam {
    pub fn start(service: &str, user: &str) -> Result<Self> {
        let (service, user, mut handle) = (CString::new(service)?, CString::new(user)?, ptr::null_mut());
        let talk = Conversation(say_nothing, ptr::null_mut());
        // SAFETY: every pointer is valid for the call, and PAM copies the strings and the conversation.
        let status = unsafe { pam_start(service.as_ptr(), user.as_ptr(), &talk, &mut handle) };
        ensure!(status == SUCCESS && !handle.is_null(), "PAM did not start (code {status})");
        let pam = Self { handle, has_credentials: false, has_session: false };
        // With no host, pam_access would take this for a login at the console.
        for (item, value) in [(ITEM_TTY, c"portico"), (ITEM_RHOST, c"localhost")] {
            // SAFETY: the handle is live, and both items are C strings, which PAM copies.
            let status = unsafe { pam_set_item(pam.handle, item, value.as_ptr().cast()) };
            ensure!(status == SUCCESS, "PAM did not take item {item} (code {status})");
        }
        Ok(pam)
    }

    fn call(&self, step: unsafe extern "C" fn(Handle, c_int) -> c_int, flags: c_int) -> c_int {
        // SAFETY: each step that this file passes needs only a live handle.
        unsafe { step(self.handle, flags) }
    }

    pub fn check_account(&self) -> Result<()> {
        match self.call(pam_acct_mgmt, SILENT) {
            SUCCESS => Ok(()),
            ACCT_EXPIRED | AUTHTOK_EXPIRED | NEW_AUTHTOK_REQD => bail!(Refusal::Expired),
            PERM_DENIED | AUTH_ERR | USER_UNKNOWN => bail!(Refusal::Denied),
            status => bail!("PAM could not check the account (code {status})"),
        }
    }

    pub fn open_session(&mut self) -> Result<()> {
        let status = self.call(pam_setcred, SILENT | ESTABLISH_CRED);
        ensure!(status == SUCCESS, "PAM gave no credentials (code {status})");
        self.has_credentials = true;
        let status = self.call(pam_open_session, SILENT);
        ensure!(status == SUCCESS, "PAM opened no session (code {status})");
        self.has_session = true;
        Ok(())
    }

    /// The list is ours to free, but it is small and is asked for once.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let mut entries = Vec::new();
        // SAFETY: the handle is live. The list is null, or holds C strings up to a null pointer, where reading stops.
        unsafe {
            let mut next = pam_getenvlist(self.handle);
            while !next.is_null() && !(*next).is_null() {
                entries.push(CStr::from_ptr(*next).to_bytes().to_vec());
                next = next.add(1);
            }
        }
        let split = |entry: &Vec<u8>| {
            let mut parts = entry.splitn(2, |byte| *byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
            parts.next().zip(parts.next())
        };
        entries.iter().filter_map(split).collect()
    }
}

impl Drop for Pam {
    fn drop(&mut self) {
        if self.has_session {
            self.call(pam_close_session, SILENT);
        }
        if self.has_credentials {
            self.call(pam_setcred, SILENT | DELETE_CRED);
        }
        self.call(pam_end, SUCCESS);
    }
}
