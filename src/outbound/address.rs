//! Keeps calls away from link-local addresses, where clouds hand out their credentials.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use url::{Host, Url};

const URL_BYTES: usize = 2048;
/// EC2's metadata service, whose IPv6 address is outside the link-local range.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// Checks the URL of an engine or a subscriber. The message never quotes it, as it may hold a password.
pub fn check_url(text: &str) -> Result<Url, String> {
    if text.len() > URL_BYTES {
        return Err(format!("the URL is longer than the limit of {URL_BYTES} bytes"));
    }
    match Url::parse(text) {
        Ok(url) if !matches!(url.scheme(), "http" | "https") => {
            Err("the URL must start with http:// or https://".into())
        }
        Ok(url) if names_link_local(&url) => Err("the URL names a link-local address, which is never called".into()),
        Ok(url) => Ok(url),
        Err(cause) => Err(format!("not a URL such as http://10.0.0.5:9000/tasks: {cause}")),
    }
}

/// A literal address never reaches the resolver.
pub(super) fn names_link_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => is_link_local(address.into()),
        Some(Host::Ipv6(address)) => is_link_local(address.into()),
        Some(Host::Domain(_)) | None => false,
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local() || address == EC2_METADATA,
    }
}

pub(super) fn callable(found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, &'static str> {
    let kept: Vec<_> = found.filter(|address| !is_link_local(address.ip())).collect();
    if kept.is_empty() { Err("the name has only link-local addresses, which are never called") } else { Ok(kept) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_literals_are_refused_in_every_spelling() {
        let hosts = ["169.254.1.1", "0xa9fe0101", "2851995905", "169.254.257", "[fe80::1]", "[::ffff:169.254.1.1]"];
        for host in hosts {
            assert!(check_url(&format!("http://{host}/")).unwrap_err().contains("link-local"), "{host}");
        }
        assert!(is_link_local(EC2_METADATA.into()));
    }

    #[test]
    fn only_http_urls_pass_and_refusals_keep_passwords_out() {
        for url in ["http://127.0.0.1:9000", " https://user:hunter2@example.com/a?b\n", "http://[::1]/"] {
            assert!(check_url(url).is_ok(), "{url}");
        }
        for url in ["", "localhost:9000", "ftp://user:hunter2@example.com", "http://user:hunter2@"] {
            assert!(!check_url(url).unwrap_err().contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn a_name_keeps_only_its_other_addresses() {
        let [local, private]: [SocketAddr; 2] = ["169.254.1.1:0", "10.0.0.1:0"].map(|text| text.parse().unwrap());
        assert_eq!(callable([local, private].into_iter()), Ok(vec![private]));
        assert!(callable([local].into_iter()).is_err());
    }
}
