//! Descriptors from phrases, and a wallet's coins, events and sweeps.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use koblitz_chain::{Cancel, NamedWallet, OutPoint, Result, SourceOptions};
use koblitz_wallet::{Coin, CoinScan, Coins, Keys, Notice, Sweep, WatchOnlyOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{raise, raise_chain, small};
use crate::running::{Running, receive};
use crate::scan::{Job, source_options};
use crate::wallet::hex;

/// The descriptor, the address, the fingerprint and the notes.
type WatchOnly = (String, String, Option<String>, Vec<String>);

fn optional(number: Option<i64>, what: &str) -> PyResult<Option<u32>> {
    number.map(|number| small(number, what)).transpose()
}

fn large(number: i64, what: &str) -> PyResult<u64> {
    number.try_into().map_err(|_| raise(format!("{what} must not be negative")))
}

/// A phrase, a master key or the text of a wallet file.
#[pyclass(frozen)]
pub struct Secret {
    keys: Keys,
    account: Option<u32>,
}

#[pymethods]
impl Secret {
    #[new]
    fn new(
        py: Python,
        text: &str,
        passphrase: Option<&str>,
        account: Option<i64>,
    ) -> PyResult<Self> {
        let keys = py.detach(|| Keys::parse("the keys", text, passphrase)).map_err(raise_chain)?;
        Ok(Self { keys, account: optional(account, "an account")? })
    }

    fn watch_only(
        &self,
        network: Option<&str>,
        birth_height: Option<i64>,
        max_label: Option<i64>,
    ) -> PyResult<WatchOnly> {
        let mut options = WatchOnlyOptions::default();
        options.account = self.account;
        options.network = network.map(str::parse).transpose().map_err(raise_chain)?;
        options.birth_height = optional(birth_height, "a height")?;
        options.max_label = optional(max_label, "a label")?;
        let wallet = self.keys.watch_only(&options).map_err(raise_chain)?;
        let fingerprint =
            wallet.fingerprint.map(|bytes| format!("{:08x}", u32::from_be_bytes(bytes)));
        Ok((wallet.descriptor.to_string(), wallet.address.to_string(), fingerprint, wallet.notes))
    }
}

/// A scan for coins, and its source.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct CoinJob {
    job: koblitz_chain::Job,
    wallets: Arc<[Arc<NamedWallet>]>,
    location: OsString,
    options: SourceOptions,
    state: Option<PathBuf>,
    is_quick: bool,
    dust: u64,
}

#[pymethods]
impl CoinJob {
    #[new]
    fn new(
        job: &Job,
        location: PathBuf,
        spent: Option<PathBuf>,
        cookie: Option<PathBuf>,
        state: Option<PathBuf>,
        quick: bool,
        dust: i64,
    ) -> PyResult<Self> {
        Ok(Self {
            job: job.job.clone(),
            wallets: job.wallets.clone(),
            location: location.into(),
            options: source_options(spent, cookie),
            state,
            is_quick: quick,
            dust: large(dust, "dust")?,
        })
    }

    /// A tuple for each coin, in the order of `_coins.SCHEMA` and then its wallet, and the summary.
    fn coins<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, Bound<'py, PyDict>)> {
        let this = self.clone();
        let work =
            move |cancel| this.scan(cancel).run(&mut this.options.open(&this.location)?, |_| {});
        let coins = Running::start(work)?.finish(py)?;
        let rows = coins.all.iter().map(|coin| row(py, coin)).collect::<PyResult<_>>()?;
        Ok((rows, summary(py, &coins)?))
    }

    fn watch(&self, py: Python, after: Option<i64>, names: Vec<String>) -> PyResult<Events> {
        let after = after.map(|number| large(number, "after")).transpose()?;
        let cancel = Cancel::new();
        let open = || self.scan(cancel.clone()).watch(&self.options, &self.location, after);
        let mut watch = py.detach(open).map_err(raise_chain)?;
        let (sender, receiver) = mpsc::sync_channel(0);
        let relay = move || {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            loop {
                let events = watch.wait(|notice| {
                    if let Notice::Note(text) = notice {
                        let _ = sender.send(Ok(Some((false, text.into()))));
                    }
                });
                let Some(events) = events.as_ref().ok().filter(|events| !events.is_empty()) else {
                    let _ = sender.send(events.map(|_| None));
                    return;
                };
                if events.iter().any(|e| sender.send(Ok(Some((true, e.to_json(&names))))).is_err())
                {
                    return;
                }
            }
        };
        let thread = thread::Builder::new().spawn(relay)?;
        Ok(Events { cancel, running: Mutex::new(Some((receiver, thread))) })
    }

    #[expect(clippy::too_many_arguments, reason = "`koblitz.sweep` passes its own on")]
    fn sweep<'py>(
        &self,
        py: Python<'py>,
        address: &str,
        fee_rate: f64,
        named: Option<Vec<String>>,
        max_coins: Option<i64>,
        max_fee: Option<i64>,
        signer: Option<&Secret>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let destination = address.parse().map_err(raise_chain)?;
        let mut sweep = Sweep::new(destination, fee_rate).map_err(raise_chain)?;
        if let Some(named) = named {
            let named: Result<Vec<OutPoint>> = named.iter().map(|text| text.parse()).collect();
            sweep = sweep.only(named.map_err(raise_chain)?);
        }
        if let Some(count) = optional(max_coins, "max_coins")? {
            sweep = sweep.max_coins(count as usize);
        }
        if let Some(fee) = max_fee {
            sweep = sweep.max_fee(large(fee, "max_fee")?);
        }
        let this = self.clone();
        let wallet = self.wallets[0].clone();
        let key = signer.map(|signer| signer.keys.spend_key(&wallet, signer.account));
        let key = key.transpose().map_err(raise_chain)?;
        let work = move |cancel: Cancel| {
            let mut source = this.options.open(&this.location)?;
            sweep.check_network(&wallet, source.network())?;
            let coins = this.scan(cancel.clone()).spendable(&mut source, |_| {})?;
            let node = this.options.node_at(&this.location)?.map(|node| node.with_cancel(&cancel));
            let draft = sweep.prepare(&coins, &wallet, node.as_ref())?;
            Ok((key.map(|key| draft.sign(&key)).transpose()?, draft, coins))
        };
        let (signed, draft, coins) = Running::start(work)?.finish(py)?;

        let facts = PyDict::new(py);
        let name = |coin: &Coin| coin.outpoint.to_string();
        let left_out = draft.left_out().iter().map(|(coin, why)| (name(coin), why.to_string()));
        facts.set_item("psbt", draft.psbt())?;
        facts.set_item("txid", signed.as_ref().map(|signed| signed.txid.to_string()))?;
        facts.set_item("transaction", signed.map(|signed| signed.bytes))?;
        facts.set_item("amount", draft.amount())?;
        facts.set_item("fee", draft.fee())?;
        facts.set_item("vsize", draft.vsize())?;
        facts.set_item("inputs", Vec::from_iter(draft.inputs().iter().map(name)))?;
        facts.set_item("left_out", Vec::from_iter(left_out))?;
        facts.set_item("heights", (coins.first_height, coins.tip.height))?;
        facts.set_item("labels", self.wallets[0].wallet().labels())?;
        facts.set_item("notes", [&coins.notes[..], draft.notes()].concat())?;
        Ok(facts)
    }
}

impl CoinJob {
    fn scan(&self, cancel: Cancel) -> CoinScan {
        let scan = CoinScan::new(self.job.clone().cancel(cancel), self.wallets.to_vec());
        self.state.iter().fold(scan.quick(self.is_quick).dust(self.dust), CoinScan::state)
    }
}

/// Whether it is an event, and its JSON or else a note. `None` is the end.
type Message = Option<(bool, String)>;

/// A watch on a thread of its own.
#[pyclass(frozen)]
pub struct Events {
    cancel: Cancel,
    #[expect(clippy::type_complexity)]
    running: Mutex<Option<(Receiver<Result<Message>>, JoinHandle<()>)>>,
}

#[pymethods]
impl Events {
    /// Only one thread may call it at a time, as a generator sees to.
    fn next(&self, py: Python) -> PyResult<Message> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        running.as_mut().map_or(Ok(None), |(receiver, _)| receive(py, receiver))
    }

    /// Waits until the state's lock is free.
    fn close(&self, py: Python) {
        self.cancel.cancel();
        let running = self.running.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((receiver, thread)) = running {
            drop(receiver);
            let _ = py.detach(|| thread.join());
        }
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

fn row<'py>(py: Python<'py>, coin: &Coin) -> PyResult<Bound<'py, PyAny>> {
    let payment = (
        coin.block.height,
        coin.outpoint.txid.to_string(),
        coin.outpoint.vout,
        hex(&coin.key),
        coin.value,
        coin.label,
        hex(&coin.priv_key_tweak),
    );
    let rest = (
        coin.block.hash.to_string(),
        coin.block.time,
        coin.spent.and_then(|spent| spent.txid).map(|txid| txid.to_string()),
        coin.spent.map(|spent| spent.block.height),
        coin.is_reused,
        coin.is_uncertain(),
        coin.wallet,
    );
    payment.into_pyobject(py)?.add(rest)
}

fn summary<'py>(py: Python<'py>, coins: &Coins) -> PyResult<Bound<'py, PyDict>> {
    let facts = PyDict::new(py);
    facts.set_item("network", coins.network.map(|network| network.name()))?;
    facts.set_item("heights", (coins.first_height, coins.tip.height))?;
    facts.set_item("tip", coins.tip.hash.to_string())?;
    facts.set_item("rows", coins.rows)?;
    facts.set_item("balance", coins.balance())?;
    let by_label = coins.balance_by_label().into_iter();
    let by_label = by_label.map(|((wallet, label), balance)| (wallet, label, balance));
    facts.set_item("balance_by_label", Vec::from_iter(by_label))?;
    facts.set_item("notes", &coins.notes)?;
    Ok(facts)
}
