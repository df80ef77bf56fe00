//! Detects the well-known proxies and tunnels that run as the server's own user, through `/proc`.

use std::{
    fs,
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::context::lock_ignoring_poison;

/// Values of `/proc/PID/comm`.
#[rustfmt::skip]
const PROXY_PROGRAMS: [&str; 24] = [
    "nginx", "openresty", "apache2", "httpd", "lighttpd", "caddy", "haproxy", "traefik", "envoy",
    "squid", "varnishd", "stunnel", "stunnel4", "socat", "rinetd", "ssh", "sshd", "sshd-session",
    "ngrok", "cloudflared", "tailscaled", "frpc", "kubectl", "tor",
];
/// Bounds the delay for a process that executes a proxy without forking.
const MAX_SCAN_AGE: Duration = Duration::from_millis(100);

/// The running proxies, as of the latest scan of `/proc`.
#[derive(Default)]
pub struct ProxyProcesses(Mutex<Option<ProcessScan>>);

struct ProcessScan {
    started_at: Instant,
    /// The last process id that the kernel had assigned. A new one invalidates the scan.
    last_pid: Option<String>,
    /// The program name and the `fd` directory of each proxy.
    proxies: Vec<(&'static str, PathBuf)>,
}

impl ProxyProcesses {
    /// Returns the name of the proxy that has the socket `inode` open, if any.
    pub fn find_socket_program(&self, inode: u32) -> Option<&'static str> {
        let load_average = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let last_pid = load_average.split_whitespace().next_back().map(str::to_owned);
        let mut cached = lock_ignoring_poison(&self.0);
        cached
            .take_if(|scan| scan.last_pid != last_pid || scan.started_at.elapsed() > MAX_SCAN_AGE);
        let scan = cached.get_or_insert_with(|| ProcessScan {
            started_at: Instant::now(),
            last_pid,
            proxies: list_proxies(),
        });
        let socket = PathBuf::from(format!("socket:[{inode}]"));
        let has_socket = |directory: &PathBuf| {
            let mut descriptors = fs::read_dir(directory).into_iter().flatten().flatten();
            descriptors
                .any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == socket))
        };
        scan.proxies.iter().find(|(_, directory)| has_socket(directory)).map(|&(name, _)| name)
    }
}

fn list_proxies() -> Vec<(&'static str, PathBuf)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let proxies = entries.filter_map(|entry| {
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        let program = PROXY_PROGRAMS.into_iter().find(|&program| program == name.trim_end())?;
        Some((program, entry.path().join("fd")))
    });
    proxies.collect()
}
