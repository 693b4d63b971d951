//! What the fields of each program's file mean.

use crate::descriptors;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::fields::{Field, Level, members};
use crate::values::{self, number, public_key, secret_key, unescape, unquote};

/// No chain is this long, so a larger `birthday` is a date or a time.
const MAX_BIRTHDAY: u32 = 10_000_000;

type Apply = fn(&mut Facts, &str) -> Result<()>;

/// The fields that hold keys, in the order in which they are read.
const KEYS: &[(&[&str], Apply)] = &[
    (&["scan_priv_key", "sec_key_scan", "scan_secret_key", "scan_key"], |facts, text| {
        facts.add_scan_key(secret_key(text)?)
    }),
    (&["spend_pub_key", "pub_key_spend"], |facts, text| facts.add_spend_key(public_key(text)?)),
    (&["spend_priv_key", "sec_key_spend", "spend_secret_key"], add_spend_secret),
    (&["spend_key"], add_tagged_spend_key),
    (&["descriptor", "recv_descriptor", "desc", "spscan"], |facts, text| {
        facts.add_descriptor(&descriptors::parse(&unescape(text))?)
    }),
];

/// The fields that are read once the keys are known.
const SETTINGS: &[(&[&str], Apply)] = &[
    (&["address"], |facts, text| facts.check_address(text.parse().map_err(Error::new)?)),
    (&["pub_key_scan", "scan_pub_key"], |facts, text| facts.check_scan_key(public_key(text)?)),
    (&["labels"], |facts, text| values::labels(text).map(|labels| facts.labels.extend(labels))),
    (&["label_count", "max_label"], |facts, text| number(text).map(|n| facts.add_max_label(n))),
    (&["birth_height"], add_birth_height),
    (&["birthday"], |facts, text| {
        // A date gives no height, and the whole chain is scanned.
        let height = number(text).ok().filter(|&height| height < MAX_BIRTHDAY);
        height.into_iter().for_each(|height| facts.add_birth_height(height));
        Ok(())
    }),
    (&["network", "chain"], |facts, text| {
        facts.named_network = values::network(text).or(facts.named_network);
        Ok(())
    }),
    (&["mnemonic", "seed_phrase"], |facts, _| {
        facts.has_seed = true;
        Ok(())
    }),
];

/// Beside a descriptor, Specter's `blockheight` is the birth height. Elsewhere it may be the tip.
const BESIDE_A_DESCRIPTOR: &[(&[&str], Apply)] = &[(&["blockheight"], add_birth_height)];

/// The fields of koblitz's own form.
const OWN: [&str; 6] =
    ["scan_priv_key", "spend_pub_key", "spend_priv_key", "labels", "address", "birth_height"];

pub(crate) fn gather(text: &str, fields: &[Field]) -> Result<Facts> {
    let has = |name| fields.iter().any(|field| field.is(name) && is_given(field));
    // Our own form may hold any other fields, so one that means nothing to us is no fault there.
    let is_own_form = has("scan_priv_key") && (has("spend_pub_key") || has("spend_priv_key"));
    let apply = |facts: &mut Facts, meanings: &[(&[&str], Apply)]| {
        for (names, apply) in meanings {
            for name in *names {
                for field in fields.iter().filter(|field| field.is(name) && is_given(field)) {
                    if let Err(error) = apply(facts, unquote(field.value))
                        && (!is_own_form || binds_own_form(name, field))
                    {
                        return Err(error.about(name).at(text, field.value));
                    }
                }
            }
        }
        Ok(())
    };

    let mut facts = Facts::default();
    apply(&mut facts, KEYS)?;
    facts.keys().map_err(|missing| lacks_key(&missing, fields))?;
    // So far, only a descriptor can have told the network.
    let has_descriptor = facts.network.is_some();
    check_names(text, fields, has_descriptor)?;
    apply(&mut facts, SETTINGS)?;
    if has_descriptor {
        apply(&mut facts, BESIDE_A_DESCRIPTOR)?;
    }
    Ok(facts)
}

/// Whether a fault in this field counts even beside our own keys: it is surely what its name says.
fn binds_own_form(name: &str, field: &Field) -> bool {
    let value = unquote(field.value);
    let is_descriptor = value.contains("spscan1") || value.starts_with("sp(") && value.len() > 100;
    match name {
        _ if OWN.contains(&name) && field.level == Level::Top => true,
        "labels" | "label_count" | "max_label" => field.level != Level::Elsewhere,
        "descriptor" | "recv_descriptor" | "desc" | "spscan" => is_descriptor,
        "pub_key_scan" | "scan_pub_key" => public_key(value).is_ok(),
        _ => false,
    }
}

fn is_given(field: &Field) -> bool {
    !matches!(unquote(field.value), "" | "null")
}

fn add_birth_height(facts: &mut Facts, text: &str) -> Result<()> {
    number(text).map(|height| facts.add_birth_height(height))
}

/// BlindBit writes zeros for a key that it does not have.
fn add_spend_secret(facts: &mut Facts, text: &str) -> Result<()> {
    let is_zero = text.bytes().fold(0, |bits, digit| bits | (digit ^ b'0')) == 0;
    if is_zero { Ok(()) } else { facts.add_spend_secret(secret_key(text)?) }
}

/// Dana writes `{"Secret": …}` or `{"Public": …}`.
fn add_tagged_spend_key(facts: &mut Facts, text: &str) -> Result<()> {
    match members(text).as_deref() {
        Ok([key]) if key.is("secret") => facts.add_spend_secret(secret_key(unquote(key.value))?),
        Ok([key]) if key.is("public") => facts.add_spend_key(public_key(unquote(key.value))?),
        // 32 bytes could be a secret key or an x-only public one.
        _ => facts.add_spend_key(public_key(text).map_err(|_| {
            Error::new("it could be secret or public: name it spend_priv_key or spend_pub_key")
        })?),
    }
}

/// Refuses a repeated field, and a misspelt `labels`: to ignore either could lose payments.
fn check_names(text: &str, fields: &[Field], has_descriptor: bool) -> Result<()> {
    for name in OWN {
        let mut named = fields.iter().filter(|field| field.is(name) && field.level == Level::Top);
        if let Some(second) = named.nth(1) {
            return Err(Error::new(format!("{name} is given twice")).at(text, second.value));
        }
    }
    for field in fields.iter().filter(|field| is_given(field)) {
        let name = field.name.to_ascii_lowercase();
        let is_known = SETTINGS.iter().any(|(names, _)| names.iter().any(|name| field.is(name)));
        // Specter calls a wallet's name its label.
        let is_title = field.is("label")
            && field.value.starts_with(['"', '\''])
            && (has_descriptor || unquote(field.value).starts_with(char::is_alphabetic));
        if (name.contains("label") || name.contains("lable")) && !is_known && !is_title {
            let cause = "unknown field: list the labels to scan under `labels`, or give the \
                highest as `max_label`";
            return Err(Error::new(cause).at(text, field.value));
        }
    }
    Ok(())
}

fn lacks_key(missing: &Error, fields: &[Field]) -> Error {
    const MOST_SHOWN: usize = 8;
    // A longer name could be a key.
    let is_plain = |name: &&str| {
        name.len() <= 20 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let names = fields.iter().map(|field| &*field.name).filter(is_plain);
    let names: Vec<_> = names.take(MOST_SHOWN).collect();
    let found = match names.is_empty() {
        true => "no known fields".into(),
        false => format!("the fields {}", names.join(", ")),
    };
    Error::new(format!(
        "{missing}, and no sp(...) descriptor or spscan key stands in for it. The file has \
         {found}. Export the wallet's silent-payment keys or descriptor, without encryption"
    ))
}
