use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const OIDC: &str = "[oidc]\nissuer = 'https://login.example.org'\nclient_id = 'portico'\nusername_claim = 'sub'\n";
const URL: &str = "url = 'https://hpc.example.org'\n";

fn read(top: &str) -> Result<Config> {
    Config::parse(&format!("{top}\n{OIDC}"))
}

fn complaint(top: &str) -> String {
    read(top).err().map(|error| format!("{error:#}")).unwrap_or_default()
}

#[test]
fn apps_get_an_origin_of_their_own_unasked() {
    let apps = |top: &str| read(top).unwrap().addresses().apps;
    assert_eq!(apps("url = 'HTTPS://HPC.example.org:443/'"), "https://hpc.example.org:8443");
    assert_eq!(apps("url = 'http://127.0.0.1:8080'"), "http://127.0.0.1:8081");
    assert_eq!(apps("url = 'http://localhost:8080'"), "http://*.localhost:8080");
    assert_eq!(apps(&format!("{URL}apps_url = 'https://*.apps.example.org/'")), "https://*.apps.example.org");
}

#[test]
fn the_apps_port_is_opened_only_where_browsers_come_straight_to_us() {
    let listens = |listen: &str| read(&format!("{URL}listen = {listen}")).unwrap().listens();
    let ports = |all: &[&str]| all.iter().map(|address| Listen::Port(address.parse().unwrap())).collect::<Vec<_>>();
    assert_eq!(listens("'[::]:443'"), ports(&["[::]:443", "[::]:8443"]));
    assert_eq!(listens("'localhost:3000'"), ports(&["127.0.0.1:3000"]));
    assert_eq!(listens("['10.0.0.1:443', '10.0.0.2:8443']"), ports(&["10.0.0.1:443", "10.0.0.2:8443"]));
}

#[test]
fn each_fault_names_its_cause() {
    let cases = [
        ("url = 'http://hpc.example.org'", "insecure_http = true"),
        ("url = 'hpc.example.org'", "line 1: “hpc.example.org” is not an address"),
        ("url = 'https://hpc.example.org/portal'", "under a path"),
        ("url = 'https://*.example.org'", "one host"),
        ("URL stat_dir = '/x'", "line 2: unknown key `stat_dir`. Did you mean `state_dir`?"),
        ("URL [metrics]\nlogo = '/x'", "line 3: unknown key `logo`. It belongs above the first [table]"),
        ("URL domain = 'x'", "It belongs under [accounts]"),
        ("URL allowed_group = 'x'", "It belongs in launcher.toml"),
        ("URL [announcements]\ntext = 'x'", "double brackets"),
        ("URL state_dir = 'state'", "line 2: “state” must be a full path"),
        ("URL listen = 443", "line 2: 443 must be a socket's full path"),
        ("URL apps_url = 'https://hpc.example.org:443'", "must differ"),
        ("URL apps_url = 'http://localhost:1'", "both be https"),
        ("URL [lifetimes]\nidle = '8'", "line 3: “8” is not a length of time"),
        ("URL [accounts]\ndomain = 'a'\nmap_file = '/b'", "only one of"),
        ("URL [[help]]\nlabel = 'a'\nurl = 'javascript:alert(1)'", "line 4: “javascript:alert(1)” must begin"),
        ("URL [[announcements]]\ntext = 'a'\nstart = 2030-01-02\nend = 2030-01-01", "ends before it starts"),
        ("URL [proxy_sign_in]\nheader = 'X-User'", "only one of"),
    ];
    for (top, cause) in cases {
        let complaint = complaint(&top.replace("URL ", URL));
        assert!(complaint.contains(cause), "{top}: {complaint}");
    }
    assert!(read("url = 'http://hpc.example.org'\ninsecure_http = true").is_ok());
    let no_claim = Config::parse(&format!("{URL}{}", OIDC.replace("username_claim", "# "))).err().unwrap();
    assert_eq!(no_claim.to_string(), "line 2: missing key `username_claim`");
    let on_a_port =
        Config::parse(&format!("{URL}listen = '127.0.0.1:1'\n[proxy_sign_in]\nheader = 'X-User'")).err().unwrap();
    assert!(on_a_port.to_string().contains("only on a Unix socket"));
}

#[test]
fn times_are_read_as_people_write_them() {
    for (text, seconds) in [("90s", 90), ("1h30m", 5400), (" 7 Days ", 604_800), ("2 weeks", 1_209_600)] {
        assert_eq!(read(&format!("{URL}[lifetimes]\nidle = '{text}'")).unwrap().lifetimes.idle.0.as_secs(), seconds);
    }
    let length = |end: &str| {
        let config = read(&format!("{URL}[[announcements]]\ntext = ''\nstart = 2030-01-01\nend = {end}")).unwrap();
        let Announcement { start, end, .. } = &config.announcements[0];
        end.unwrap().ends.duration_since(start.unwrap().begins).as_hours()
    };
    assert_eq!(["2030-01-01", "'2030-01-02'", "2030-01-01 08:00:00", "'2030-01-01 08:00'"].map(length), [24, 48, 8, 8]);
}

#[test]
fn the_packaged_example_is_valid() {
    Config::parse(include_str!("../../../../packaging/portico.toml")).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_file_is_either_read_or_refused_in_words(key in "url|listen|apps_url|node_ports|\\PC{0,8}", value in "[a-z:/*.0-9\\[\\]-]{0,20}|\\PC{0,9}") {
        if let Err(error) = read(&format!("{key} = '{value}'\n{URL}")) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}
