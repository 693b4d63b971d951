//! From what a user has kept to a wallet's keys, by BIP-39 and BIP-352's paths.

mod phrase;

use std::fmt;

use koblitz::bip32::{ChildNumber, NetworkKind, Xpriv};
use koblitz::silent_payments::{self, Address, Descriptor, MAX_LABELS};
use koblitz::{PublicKey, SecretKey};
use koblitz_chain::{Error, ErrorKind, NamedWallet, Network, Result};
use zeroize::Zeroizing;

/// The highest label to scan for where nothing says how many were used, as BIP-352 suggests.
const DEFAULT_MAX_LABEL: u32 = 100_000;
const HARDENED: u32 = 1 << 31;
/// The steps from an account to its spend key, and to its scan key.
const TO_SPEND: [u32; 2] = [HARDENED, 0];
const TO_SCAN: [u32; 2] = [HARDENED | 1, 0];

/// A phrase, a master key or a wallet file. Its secrets are wiped on drop.
pub struct Keys(Origin);

enum Origin {
    /// With its network, unless it comes from a phrase.
    Master(Xpriv, Option<NetworkKind>),
    Wallet(Box<NamedWallet>),
}

/// The settings of [`Keys::watch_only`]. What is `None` comes from a wallet file, or is the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WatchOnlyOptions {
    /// The account of a phrase or a master key. The default is 0.
    pub account: Option<u32>,
    /// The default is mainnet.
    pub network: Option<Network>,
    /// The height below which the wallet was never paid.
    pub birth_height: Option<u32>,
    /// The highest label to scan for. The default is 100,000.
    pub max_label: Option<u32>,
}

/// A wallet that can find payments, but not spend them.
#[non_exhaustive]
pub struct WatchOnly {
    /// `sp(...)`, which holds the secret scan key.
    pub descriptor: Zeroizing<String>,
    /// The address without a label.
    pub address: Address,
    /// The master key's fingerprint, if known.
    pub fingerprint: Option<[u8; 4]>,
    /// The highest label that it scans for.
    pub max_label: u32,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Keys {
    /// A BIP-39 phrase in any of its languages. Any passphrase gives some wallet.
    ///
    /// The words may be numbered, in capitals, on several lines and among `#` comments.
    pub fn from_phrase(phrase: &str, passphrase: &str) -> Result<Self> {
        let master = Xpriv::new_master(NetworkKind::Main, &*phrase::seed(phrase, passphrase)?);
        Ok(Self(Origin::Master(master.map_err(malformed)?, None)))
    }

    /// A phrase, a master `xprv` or `tprv`, or any wallet file. Errors cite `name`.
    pub fn parse(name: &str, text: &str, passphrase: Option<&str>) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
        let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let only = lines.next().filter(|_| lines.next().is_none());
        let key = only.map(|line| line.trim_matches(['"', '\'']));
        let keys = match key.filter(|key| key.starts_with("xprv") || key.starts_with("tprv")) {
            _ if phrase::looks_like_one(text) => Self::from_phrase(text, passphrase.unwrap_or("")),
            _ if passphrase.is_some() => Err(mismatch("only a phrase takes a passphrase")),
            Some(key) => Self::from_master(key),
            None => {
                NamedWallet::parse(name, text, []).map(|named| Self(Origin::Wallet(named.into())))
            }
        };
        keys.map_err(|error| error.in_file(name))
    }

    fn from_master(text: &str) -> Result<Self> {
        let master: Xpriv = text.parse().map_err(malformed)?;
        if master.depth() > 0 {
            let depth = master.depth();
            return Err(mismatch(format!("this is no master key: it is {depth} steps below one")));
        }
        let network = master.network();
        Ok(Self(Origin::Master(master, Some(network))))
    }

    /// The descriptor that finds this wallet's payments.
    pub fn watch_only(&self, options: &WatchOnlyOptions) -> Result<WatchOnly> {
        let mut notes = vec![];
        let asked = options.network.map(|network| kind_of(network.addresses()));
        let network = match (self.network(), asked) {
            (Some(own), Some(asked)) if own != asked => {
                return Err(mismatch("these keys are for another network than the one named"));
            }
            (own, asked) => own.or(asked).unwrap_or_else(|| {
                notes.push("no network is named, so this wallet is for mainnet".into());
                NetworkKind::Main
            }),
        };
        let (scan, spend, origin) = self.parts(network, options.account)?;
        let file = if let Origin::Wallet(named) = &self.0 { Some(named) } else { None };
        let highest = file.and_then(|named| named.wallet().labels().last().copied());
        let highest = highest.filter(|&label| label > 0);
        let max_label = options.max_label.max(highest).unwrap_or(DEFAULT_MAX_LABEL);
        if max_label as usize >= MAX_LABELS {
            let cause =
                format!("a descriptor covers labels up to {}, not {max_label}", MAX_LABELS - 1);
            return Err(Error::new(ErrorKind::Limit, cause));
        }

        let birth = options.birth_height.or(file.and_then(|named| named.birth_height()));
        let annotations = [birth.map(|h| format!("bh={h}")), Some(format!("ml={max_label}"))];
        let annotations =
            format!("?{}", Vec::from_iter(annotations.into_iter().flatten()).join("&"));
        let origin_text = origin.as_ref().map_or(String::new(), Account::to_string);
        let text = Descriptor::watch_only_text(network, &scan, &spend, &origin_text, &annotations);
        let family = match network {
            NetworkKind::Main => silent_payments::Network::Mainnet,
            NetworkKind::Test => silent_payments::Network::Testnet,
        };
        Ok(WatchOnly {
            descriptor: Zeroizing::new(str::from_utf8(&text).expect("ASCII").into()),
            address: Address::new(family, scan.public_key(), spend),
            fingerprint: origin.map(|account| account.fingerprint),
            max_label,
            notes,
        })
    }

    /// The secret spend key of `wallet`. Fails if these keys do not have it.
    ///
    /// The default account is the one that the wallet's file names, or else 0.
    pub fn spend_key(&self, wallet: &NamedWallet, account: Option<u32>) -> Result<SecretKey> {
        let is_right = |key: &SecretKey| key.public_key() == wallet.wallet().keys().spend_key();
        match &self.0 {
            Origin::Wallet(_) if account.is_some() => Err(has_no_accounts()),
            Origin::Wallet(named) => match named.spend_secret() {
                Some(key) if is_right(key) => Ok(key.clone()),
                Some(_) => Err(mismatch("it holds the spend key of another wallet")),
                None if named.can_spend() => Err(mismatch("give its seed words alone in a file")),
                None => {
                    Err(mismatch("it is watch-only: signing needs the spend key or the phrase"))
                }
            },
            Origin::Master(master, _) => {
                let named = wallet.spend_origin().and_then(|(_, path)| path.get(2));
                let account = account.or(named.map(|step| step % HARDENED)).unwrap_or(0);
                for network in [NetworkKind::Main, NetworkKind::Test] {
                    let key = derive(master, &account_path(network, account)?, TO_SPEND)?;
                    if is_right(&key) {
                        return Ok(key);
                    }
                }
                let fingerprint = const_hex::encode(master.to_xpub().fingerprint());
                Err(mismatch(format!(
                    "account {account} of the master key {fingerprint} is another wallet: check \
                     the phrase, the passphrase and the account"
                )))
            }
        }
    }

    fn network(&self) -> Option<NetworkKind> {
        match &self.0 {
            Origin::Master(_, network) => *network,
            Origin::Wallet(named) => named.network().map(kind_of),
        }
    }

    /// The secret scan key, the public spend key, and where they come from.
    fn parts(
        &self,
        network: NetworkKind,
        account: Option<u32>,
    ) -> Result<(SecretKey, PublicKey, Option<Account>)> {
        match &self.0 {
            Origin::Wallet(_) if account.is_some() => Err(has_no_accounts()),
            Origin::Wallet(named) => {
                let keys = named.wallet().keys();
                let origin = named.spend_origin().and_then(|(fingerprint, path)| {
                    Some(Account { fingerprint, path: path.strip_suffix(&TO_SPEND)?.into() })
                });
                Ok((keys.scan_key().clone(), keys.spend_key(), origin))
            }
            Origin::Master(master, _) => {
                let path = account_path(network, account.unwrap_or(0))?;
                let scan = derive(master, &path, TO_SCAN)?;
                let spend = derive(master, &path, TO_SPEND)?.public_key();
                Ok((
                    scan,
                    spend,
                    Some(Account { fingerprint: master.to_xpub().fingerprint(), path }),
                ))
            }
        }
    }
}

/// A key origin, which prints as in a descriptor.
struct Account {
    fingerprint: [u8; 4],
    path: Vec<u32>,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}", const_hex::encode(self.fingerprint))?;
        for step in &self.path {
            write!(f, "/{}{}", step % HARDENED, if *step >= HARDENED { "h" } else { "" })?;
        }
        f.write_str("]")
    }
}

fn account_path(network: NetworkKind, account: u32) -> Result<Vec<u32>> {
    if account >= HARDENED {
        return Err(Error::new(ErrorKind::Limit, format!("accounts go up to {}", HARDENED - 1)));
    }
    let coin_type = u32::from(network != NetworkKind::Main);
    Ok([352, coin_type, account].map(|step| step | HARDENED).into())
}

fn derive(master: &Xpriv, account: &[u32], branch: [u32; 2]) -> Result<SecretKey> {
    let mut steps = account.iter().chain(&branch).map(|&step| ChildNumber::from(step));
    let key = steps.try_fold(master.clone(), |key, step| key.derive_child(step));
    Ok(key.map_err(malformed)?.secret_key().clone())
}

fn kind_of(family: silent_payments::Network) -> NetworkKind {
    if family == silent_payments::Network::Mainnet { NetworkKind::Main } else { NetworkKind::Test }
}

fn has_no_accounts() -> Error {
    mismatch("only a phrase or a master key has accounts")
}

fn mismatch(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, cause)
}

fn malformed(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Malformed, cause)
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys(..)")
    }
}

impl fmt::Debug for WatchOnly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchOnly").field("address", &self.address).finish_non_exhaustive()
    }
}
