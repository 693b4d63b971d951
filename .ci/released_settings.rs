//! Joins the released tests in the stage `compat`.

use koblitz_server::Config;

use crate::support::*;

#[test]
fn the_server_settings_in_the_released_manual_are_read() {
    let manual = text(regtest("../../docs/server.md"));
    let scratch = Scratch::new();
    let blocks = manual.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap());
    let others = "network = 'signet'\nhost = 'h'\nbanner = 'b'\nthreads = 3\nbackend = 'portable'\n\
                  first_notification_ms = 7\n";
    let file: String = [others].into_iter().chain(blocks).collect();
    let config = Config::from_file(scratch.write("server.toml", file.replace("# conn", "conn")));
    let config = config.unwrap();
    assert_eq!(config.tls_key, Some(scratch.path().join("privkey.pem")));
    assert_eq!((config.tls_listen.len(), config.threads), (2, Some(3)));
    assert_eq!((config.limits.connections_per_address, config.limits.labels), (Some(32), 10));
}
