//! Moving a wallet's coins to one address: which coins, at what fee, and what is refused.

mod destination;
mod draft;
mod transaction;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;

use koblitz::silent_payments;
use koblitz_chain::{Error, ErrorKind, Hint, NamedWallet, Network, Node, OutPoint, Result};

use crate::coin::total;
use crate::{Coin, Coins};
pub use destination::Destination;
use destination::Payee;
pub use draft::{Draft, LeftOut, Signed};
use transaction::{INPUT_WEIGHT, weight};

/// Nodes relay no heavier transaction.
const MAX_WEIGHT: u64 = 400_000;
/// In satoshis for each virtual byte. A higher rate is taken for a mistake.
const HIGH_RATE: u64 = 1000;
/// Keeps a fee far from overflow.
const MAX_RATE: f64 = 1e9;

/// The coins to spend, and those left out.
type Choice = (Vec<Coin>, Vec<(Coin, LeftOut)>);

/// Sends a wallet's coins, less the fee, to one address. It never broadcasts.
#[derive(Clone, Debug)]
pub struct Sweep {
    destination: Destination,
    /// Satoshis for 1,000 virtual bytes.
    rate: u64,
    named: Option<Vec<OutPoint>>,
    max_coins: usize,
    max_fee: Option<u64>,
}

impl Sweep {
    /// A sweep of all coins. The fee rate is in satoshis for each virtual byte, to three decimals.
    pub fn new(destination: Destination, fee_rate: f64) -> Result<Self> {
        if !(0.001..=MAX_RATE).contains(&fee_rate) {
            return Err(refusal("the fee rate must be from 0.001 to 1,000,000,000 sat/vB"));
        }
        let rate = (fee_rate * 1000.0).round() as u64;
        Ok(Self { destination, rate, named: None, max_coins: usize::MAX, max_fee: None })
    }

    /// Spends only these coins, even if they cost more than they hold or are spent in the mempool.
    pub fn only(mut self, coins: impl IntoIterator<Item = OutPoint>) -> Self {
        self.named = Some(coins.into_iter().collect());
        self
    }

    /// Spends at most this many coins, the largest first.
    pub fn max_coins(mut self, count: usize) -> Self {
        self.max_coins = count;
        self
    }

    /// Allows any fee up to this many satoshis, and none above. Otherwise a fee is refused above
    /// 1,000 sat/vB or a tenth of the amount.
    pub fn max_fee(mut self, satoshis: u64) -> Self {
        self.max_fee = Some(satoshis);
        self
    }

    /// Fails unless the address, the wallet and the source are for one network, as far as they say.
    /// [`prepare`](Self::prepare) checks this too, but only after the scan.
    pub fn check_network(&self, wallet: &NamedWallet, source: Option<Network>) -> Result<()> {
        if let Some(network) = source.filter(|&network| !self.destination.is_for(network)) {
            return Err(refusal(format!("the address is for another network than {network}")));
        }
        let is_mainnet = wallet.network().map(|family| family == silent_payments::Network::Mainnet);
        if is_mainnet.is_some_and(|is_mainnet| is_mainnet != self.destination.is_mainnet()) {
            return Err(refusal("the wallet is for another network than the address"));
        }
        Ok(())
    }

    /// Chooses among the [`spendable`](crate::CoinScan::spendable) coins of `wallet` alone. `node`
    /// is asked for spends in its mempool.
    pub fn prepare(
        &self,
        coins: &Coins,
        wallet: &NamedWallet,
        node: Option<&Node>,
    ) -> Result<Draft> {
        self.check_network(wallet, coins.network)?;
        if coins.all.iter().any(|coin| coin.wallet > 0) {
            return Err(refusal("a sweep takes the coins of one wallet"));
        }
        let mut notes = vec![];
        if coins.network.is_none() && wallet.network().is_none() {
            notes.push(
                "neither the wallet nor the source names a network: check the address's".into(),
            );
        }
        if self.rate < 1000 {
            notes.push("many nodes relay nothing that pays under 1 sat/vB".into());
        }
        let (inputs, left_out) = self.choose(coins, node, &mut notes)?;
        if inputs.is_empty() {
            return Err(nothing_to_sweep(&left_out));
        }

        let weight_with = |inputs| weight(inputs, self.destination.script_len());
        // BIP-375's signers may write out SIGHASH_ALL, which adds a byte to each signature.
        let extra = u64::from(matches!(self.destination.payee, Payee::Silent(_)));
        let fits = |inputs: &usize| weight_with(*inputs) + extra * *inputs as u64 <= MAX_WEIGHT;
        if !fits(&inputs.len()) {
            let most = (1..).take_while(fits).count();
            let count = inputs.len();
            let cause = format!(
                "nodes relay no transaction with {count} coins: sweep in parts, with <hint>"
            );
            return Err(Error::new(ErrorKind::Limit, cause).with_hint(Hint::SweepInParts(most)));
        }
        let vsize = weight_with(inputs.len()).div_ceil(4);
        let fee = (vsize * self.rate).div_ceil(1000);
        let amount = self.check_amounts(total(&inputs), fee)?;

        let (fingerprint, path) = wallet.spend_origin().unwrap_or(([0; 4], &[]));
        let steps = path.iter().flat_map(|step| step.to_le_bytes());
        Ok(Draft {
            inputs,
            left_out,
            payee: self.destination.payee.clone(),
            network: coins.network.map(Network::addresses).or(wallet.network()),
            amount,
            fee,
            vsize,
            // As Bitcoin Core does, so that no miner gains by replacing the tip to take this fee.
            lock_time: coins.tip.height,
            spend_key: wallet.wallet().keys().spend_key(),
            derivation: fingerprint.into_iter().chain(steps).collect(),
            notes,
        })
    }

    /// The coins that were asked for.
    fn candidates(&self, coins: &Coins) -> Result<Vec<Coin>> {
        let may_be_unspent = |coin: &&Coin| coin.spent.is_none() || coin.is_uncertain();
        let candidates = coins.all.iter().filter(may_be_unspent).copied();
        let Some(named) = &self.named else { return Ok(candidates.collect()) };
        let all: HashMap<_, _> = coins.all.iter().map(|coin| (coin.outpoint, coin)).collect();
        for outpoint in named {
            match all.get(outpoint) {
                None => {
                    return Err(refusal(format!("{outpoint} is no confirmed coin of this wallet")));
                }
                Some(coin) if !may_be_unspent(coin) => {
                    return Err(refusal(format!("{outpoint} is already spent")));
                }
                Some(_) => {}
            }
        }
        let named: HashSet<_> = named.iter().collect();
        Ok(candidates.filter(|coin| named.contains(&coin.outpoint)).collect())
    }

    fn choose(
        &self,
        coins: &Coins,
        node: Option<&Node>,
        notes: &mut Vec<String>,
    ) -> Result<Choice> {
        let mut candidates = self.candidates(coins)?;
        candidates.sort_by_key(|coin| Reverse(coin.value));
        let outpoints: Vec<_> = candidates.iter().map(|coin| coin.outpoint).collect();
        let is_unspent = match node.map(|node| node.are_unspent(&outpoints)) {
            Some(Ok(is_unspent)) => is_unspent,
            // A node that serves REST gives its blocks even if it refuses our credentials.
            Some(Err(error)) if error.kind() != ErrorKind::Cancelled => {
                notes.push(format!("spends in the mempool were not checked: {error}"));
                vec![]
            }
            Some(Err(error)) => return Err(error),
            None => {
                notes.push("this source has no mempool, so unconfirmed spends are not seen".into());
                vec![]
            }
        };

        let mut inputs = vec![];
        let mut left_out = vec![];
        for (place, coin) in candidates.into_iter().enumerate() {
            let is_uneconomic = coin.value.saturating_mul(4000) <= INPUT_WEIGHT * self.rate;
            let is_in_mempool = is_unspent.get(place) == Some(&false);
            let reasons = [
                (coin.is_uncertain(), LeftOut::Uncertain),
                (coin.is_immature(coins.tip.height), LeftOut::Immature),
                (is_in_mempool && self.named.is_none(), LeftOut::SpentInMempool),
                (is_uneconomic && self.named.is_none(), LeftOut::Uneconomic),
                (inputs.len() >= self.max_coins, LeftOut::OverLimit),
            ];
            match reasons.into_iter().find(|(holds, _)| *holds) {
                Some((_, reason)) => left_out.push((coin, reason)),
                None if is_in_mempool => {
                    let outpoint = coin.outpoint;
                    notes.push(format!("this would replace the mempool's spend of {outpoint}"));
                    inputs.push(coin);
                }
                None => inputs.push(coin),
            }
        }
        // In BIP-69's order, which tells nothing about the wallet.
        inputs.sort_by_key(|coin| (coin.outpoint.txid.to_display(), coin.outpoint.vout));
        Ok((inputs, left_out))
    }

    /// The amount that arrives.
    fn check_amounts(&self, held: u64, fee: u64) -> Result<u64> {
        let amount = held.saturating_sub(fee);
        let dust = self.destination.dust_limit();
        if amount < dust {
            return Err(refusal(format!(
                "the coins hold {held} sat. After a fee of {fee} sat, that leaves dust: this \
                 address needs at least {dust} sat"
            )));
        }
        let excess = match self.max_fee {
            Some(most) if fee > most => format!("above the limit of {most} sat"),
            None if self.rate > HIGH_RATE * 1000 => "above 1,000 sat/vB".into(),
            None if fee > amount / 10 => format!("above a tenth of the amount, {amount} sat"),
            _ => return Ok(amount),
        };
        let cause =
            format!("the fee of {fee} sat is {excess}; if that is meant, allow it with <hint>");
        Err(refusal(cause).with_hint(Hint::AllowFee(fee)))
    }
}

fn nothing_to_sweep(left_out: &[(Coin, LeftOut)]) -> Error {
    let mut reasons: Vec<_> = left_out.iter().map(|(_, reason)| reason.to_string()).collect();
    reasons.sort();
    let counts = reasons.chunk_by(|a, b| a == b).map(|same| format!("{}: {}", same[0], same.len()));
    match counts.collect::<Vec<_>>().join("; ") {
        counts if counts.is_empty() => refusal("there is no unspent coin to sweep"),
        counts => refusal(format!("every coin is left out ({counts})")),
    }
}

fn refusal(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, cause)
}
