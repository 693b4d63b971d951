//! Looking up one unconfirmed transaction: through RPC with credentials, and else through REST.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Node;
use super::http::{Rest, parse};
use super::mempool::{Unspent, unhex};
use crate::block::{Loose, Visitor};
use crate::{Error, Hash256, OutPoint, Result};

#[derive(Deserialize)]
struct Described {
    hex: String,
    /// A node with `-txindex` gives confirmed transactions too.
    blockhash: Option<String>,
}

#[derive(Deserialize)]
struct Utxos {
    utxos: Vec<Unspent>,
}

impl Node {
    /// Shows `visitor` this transaction, if it is in the mempool.
    pub(super) fn walk_unconfirmed(&self, txid: Hash256, visitor: &mut dyn Visitor) -> Result<()> {
        let Some(tx) = self.describe(txid)?.filter(|tx| tx.blockhash.is_none()) else {
            return Ok(());
        };
        let bytes = unhex(tx.hex)?;
        let tx = Loose::parse(&bytes)?;
        let scripts =
            tx.outpoints().map(|at| self.script(at)).collect::<Result<Option<Vec<_>>>>()?;
        let scripts = scripts.ok_or_else(|| {
            Error::incomplete("an output that it spends is gone: it was just confirmed or replaced")
        })?;
        tx.walk(&scripts.iter().map(Vec::as_slice).collect::<Vec<_>>(), visitor)
    }

    /// The script of an output that no block has spent.
    fn script(&self, at: OutPoint) -> Result<Option<Vec<u8>>> {
        let confirmed = if self.client.has_credentials() {
            self.confirmed_scripts(&[at])?.remove(0)
        } else {
            let found = self.get::<Utxos>("getutxos", &format!("{}-{}", at.txid, at.vout))?;
            found.and_then(|mut found| found.utxos.pop()).map(Unspent::script).transpose()?
        };
        if confirmed.is_some() {
            return Ok(confirmed);
        }
        let Some(parent) = self.describe(at.txid)? else { return Ok(None) };
        let bytes = unhex(parent.hex)?;
        let parent = Loose::parse(&bytes)?;
        if parent.txid() != at.txid {
            return Err(Error::malformed(format!(
                "the node sent {} for {}",
                parent.txid(),
                at.txid
            )));
        }
        Ok(parent.scripts().nth(at.vout as usize).map(Vec::from))
    }

    fn describe(&self, txid: Hash256) -> Result<Option<Described>> {
        if !self.client.has_credentials() {
            return self.get("tx", &txid.to_string());
        }
        let call = vec![json!(txid.to_string()), json!(true)];
        Ok(self.ask_each("getrawtransaction", &[call], 1)?.remove(0))
    }

    fn get<T: DeserializeOwned>(&self, route: &'static str, name: &str) -> Result<Option<T>> {
        let path = format!("/{name}.json");
        match self.client.retry(&self.cancel, || self.client.rest(route, &path))? {
            Rest::Found(body) => parse(route, &body).map(Some),
            Rest::Missing(_) | Rest::NotOffered => Ok(None),
        }
    }
}
