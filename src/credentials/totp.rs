//! One-time codes, by RFC 6238.

use std::time::Duration;

use aws_lc_rs::hmac;

pub struct Totp {
    /// In base32, as a site would show it.
    pub seed: String,
    key: hmac::Key,
    pub digits: usize,
    period: u64,
}

impl Totp {
    /// Reads base32 in any case and grouping, or an `otpauth://` URL. An error never quotes `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "otpauth");
        let option = |name: &str| Some(url.as_ref()?.query_pairs().find(|it| it.0 == name)?.1.to_uppercase());
        let number = |name: &str, default, range: std::ops::RangeInclusive<u64>| {
            let found = option(name).map_or(Some(default), |text| text.parse().ok());
            found.filter(|it| range.contains(it)).ok_or_else(|| format!("has a bad `{name}` in its URL"))
        };
        let algorithm = match option("algorithm").as_deref() {
            None | Some("SHA1") => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Some("SHA256") => hmac::HMAC_SHA256,
            Some("SHA512") => hmac::HMAC_SHA512,
            Some(_) => return Err("has an `algorithm` other than SHA1, SHA256 and SHA512".into()),
        };
        let seed = option("secret").unwrap_or_else(|| text.to_uppercase()).replace([' ', '-', '='], "");
        let mut base32 = data_encoding::BASE32_NOPAD.specification();
        base32.check_trailing_bits = false;
        let key =
            base32.encoding().ok().and_then(|it| it.decode(seed.as_bytes()).ok()).filter(|it| !it.is_empty());
        let key = key.ok_or("is not a TOTP seed: give it in base32, or as an otpauth:// URL")?;
        let (digits, period) = (number("digits", 6, 6..=8)? as usize, number("period", 30, 1..=3600)?);
        Ok(Self { seed, key: hmac::Key::new(algorithm, &key), digits, period })
    }

    pub fn code(&self, since_1970: Duration) -> String {
        let tag = hmac::sign(&self.key, &(since_1970.as_secs() / self.period).to_be_bytes());
        let (tag, digits) = (tag.as_ref(), self.digits);
        let at = usize::from(tag[tag.len() - 1] & 0xf);
        let number = u32::from_be_bytes([tag[at] & 0x7f, tag[at + 1], tag[at + 2], tag[at + 3]]);
        format!("{:0digits$}", number % 10_u32.pow(digits as u32))
    }

    /// How long a site may still take a code: most allow a period either side.
    pub fn life(&self) -> Duration {
        Duration::from_secs(3 * self.period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_codes_are_those_of_the_rfc() {
        let seed = |length| data_encoding::BASE32.encode(&"1234567890".repeat(7).as_bytes()[..length]);
        let url = |algorithm, length| {
            format!("otpauth://totp/a?secret={}&digits=8&algorithm={algorithm}", seed(length))
        };
        for (text, time, code) in [
            (url("SHA1", 20), 59, "94287082"),
            (url("sha256", 32), 1_111_111_109, "68084774"),
            (url("SHA512", 64), 20_000_000_000, "47863826"),
            ("gezd gnbv gy3t qojq gezd gnbv gy3t qojq".into(), 1_111_111_109, "081804"),
        ] {
            assert_eq!(Totp::parse(&text).unwrap().code(Duration::from_secs(time)), code);
        }
        for bad in ["not base 32!", "otpauth://totp/a", "otpauth://totp/a?secret=GEZDGNBV&period=0", "===="] {
            assert!(Totp::parse(bad).is_err(), "{bad}");
        }
    }
}
