//! Secrets and signatures, as Standard Webhooks defines them.

use std::ops::RangeInclusive;

use aws_lc_rs::hmac;
use base64::Engine as _;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::catalog::Secret;

const PREFIX: &str = "whsec_";
const KEY_BYTES: RangeInclusive<usize> = 24..=64;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub fn new_secret() -> Secret {
    let mut key = [0; 32];
    aws_lc_rs::rand::fill(&mut key).expect("AWS-LC aborts rather than return without randomness");
    Secret(format!("{PREFIX}{}", BASE64.encode(key)))
}

/// Checks a secret that an admin chose. The message never quotes it.
pub fn check_secret(text: &str) -> Result<Secret, String> {
    let secret = Secret(text.trim().to_owned());
    match key_of(&secret) {
        Some(key) if KEY_BYTES.contains(&key.len()) => Ok(secret),
        _ => Err(format!(
            "a secret is `{PREFIX}` and then {} to {} random bytes in base64; leave it out to have one made",
            KEY_BYTES.start(),
            KEY_BYTES.end()
        )),
    }
}

fn key_of(secret: &Secret) -> Option<Vec<u8>> {
    BASE64.decode(secret.0.strip_prefix(PREFIX)?).ok()
}

/// The `webhook-signature` header: one signature for each secret.
pub(super) fn sign<'a>(secrets: impl Iterator<Item = &'a Secret>, id: &str, timestamp: &str, body: &[u8]) -> String {
    let mut header = String::with_capacity(96);
    for key in secrets.filter_map(key_of) {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &key));
        for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            context.update(part);
        }
        header.push_str(if header.is_empty() { "v1," } else { " v1," });
        BASE64.encode_string(context.sign(), &mut header);
    }
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_example_of_the_reference_libraries() {
        let secret = check_secret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n").unwrap();
        let header =
            sign([&secret].into_iter(), "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
        assert_eq!(header, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn made_secrets_pass_and_weak_ones_do_not() {
        let made = new_secret();
        assert_ne!(made, new_secret());
        assert_eq!(check_secret(&made.0), Ok(made));
        for text in ["", "whsec_", "whsec_c2hvcnQ=", "whsec_not base64", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"] {
            assert!(check_secret(text).is_err(), "{text}");
        }
    }
}
