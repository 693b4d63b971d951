//! Wallets.

use std::path::PathBuf;
use std::sync::Arc;

use koblitz::silent_payments::{MAX_LABELS, Network};
use koblitz_chain::NamedWallet;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use zeroize::Zeroizing;

use crate::error::{raise, raise_chain, small};
use crate::keys::SecretKey;
use crate::points::point;
use crate::transaction::{self, Payment};

/// All that is needed to find silent payments, but not to spend them.
///
/// A pickled wallet holds the secret scan key.
#[pyclass(frozen, module = "koblitz")]
pub struct Wallet(pub Arc<NamedWallet>);

/// In constant time.
pub fn hex(bytes: &[u8; 32]) -> String {
    let mut digits = Zeroizing::new([0; 64]);
    base16ct::lower::encode_str(bytes, &mut *digits).expect("two digits a byte").into()
}

/// Stops just past the limit, so that an endless iterable is refused too.
fn label_list(labels: Option<&Bound<PyAny>>) -> PyResult<Vec<u32>> {
    let Some(labels) = labels else { return Ok(vec![]) };
    let labels =
        labels.try_iter()?.take(MAX_LABELS + 1).map(|label| small(label?.extract()?, "a label"));
    match labels.collect::<PyResult<Vec<_>>>()? {
        labels if labels.len() <= MAX_LABELS => Ok(labels),
        _ => Err(raise(koblitz::Error::TooManyLabels { limit: MAX_LABELS })),
    }
}

#[pymethods]
impl Wallet {
    /// A wallet from its secret scan key and its spend key, of which it keeps the public half.
    #[new]
    #[pyo3(signature = (scan, spend, *, labels = None, name = "wallet"))]
    fn new(
        py: Python,
        scan: &SecretKey,
        spend: &Bound<PyAny>,
        labels: Option<&Bound<PyAny>>,
        name: &str,
    ) -> PyResult<Self> {
        let spend = match spend.cast::<SecretKey>() {
            Ok(key) => key.get().pair().public_key(),
            Err(_) => match spend.extract::<&[u8]>()? {
                bytes if bytes.len() == 32 => {
                    return Err(raise("spend must be a SecretKey, or a public key of 33 bytes"));
                }
                bytes => point(bytes)?,
            },
        };
        let scan = scan.secret().clone();
        let labels = label_list(labels)?;
        let wallet = py.detach(|| koblitz::silent_payments::Wallet::new(scan, spend, labels));
        Ok(Self(Arc::new(NamedWallet::new(name, wallet.map_err(raise)?))))
    }

    /// The outputs of a signed transaction that pay this wallet.
    ///
    /// `spent_scripts` holds the script that each input spends, in order.
    fn payments(
        &self,
        py: Python,
        transaction: &[u8],
        spent_scripts: Vec<PyBackedBytes>,
    ) -> PyResult<Vec<Payment>> {
        py.detach(|| transaction::payments(self.0.wallet(), transaction, &spent_scripts))
    }

    /// Reads a file with an `sp(...)` descriptor or wallet JSON, and adds `labels` to its own.
    #[staticmethod]
    #[pyo3(signature = (path, *, labels = None))]
    fn from_file(py: Python, path: PathBuf, labels: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let labels = label_list(labels)?;
        let wallet = py.detach(|| NamedWallet::from_file(path, labels));
        Ok(Self(Arc::new(wallet.map_err(raise_chain)?)))
    }

    /// As `from_file`, from the text. `name` stands in results and errors.
    #[staticmethod]
    #[pyo3(signature = (text, name = "wallet", *, labels = None))]
    fn from_descriptor(
        py: Python,
        text: &str,
        name: &str,
        labels: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let labels = label_list(labels)?;
        let wallet = py.detach(|| NamedWallet::parse(name, text, labels));
        Ok(Self(Arc::new(wallet.map_err(raise_chain)?)))
    }

    /// The path of its file, or the name that it was given.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The labels that are scanned for, ascending from 0.
    #[getter]
    fn labels(&self) -> Vec<u32> {
        self.0.wallet().labels().to_vec()
    }

    /// The height below which it was never paid, if its file says.
    #[getter]
    fn birth_height(&self) -> Option<u32> {
        self.0.birth_height()
    }

    /// The address for one of its labels, or for none. Never hand out label 0, which is change.
    ///
    /// `network` is needed only if the wallet's file does not say.
    #[pyo3(signature = (label = None, *, network = None))]
    fn address(&self, label: Option<i64>, network: Option<&str>) -> PyResult<String> {
        let given = network.map(str::parse::<koblitz_chain::Network>).transpose().map_err(raise)?;
        let network: Network = (given.map(|network| network.addresses()).or(self.0.network()))
            .ok_or_else(|| {
                raise("the wallet does not say which network it is for: pass network=")
            })?;
        let address = match label.map(|label| small(label, "a label")).transpose()? {
            Some(label) => self.0.wallet().labelled_address(network, label).map_err(raise)?,
            None => self.0.wallet().address(network),
        };
        Ok(address.to_string())
    }

    fn __repr__(&self) -> String {
        format!("<koblitz.Wallet {:?}>", self.0.name())
    }

    /// Rebuilds the wallet from JSON that has no secret spend key, whatever its file had.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let named = &self.0;
        let wallet = self.0.wallet();
        let rest = format!(
            r#"","spend_pub_key":"{}","labels":{:?},"address":"{}","birth_height":"{}"}}"#,
            wallet.keys().spend_key(),
            wallet.labels(),
            named.network().map_or(String::new(), |network| wallet.address(network).to_string()),
            named.birth_height().map_or(String::new(), |height| height.to_string()),
        );
        let scan = Zeroizing::new(wallet.keys().scan_key().to_secret_bytes());
        let scan = Zeroizing::new(hex(&scan));
        let text = Zeroizing::new([r#"{"scan_priv_key":""#, &scan, &rest].concat());
        let rebuild = py.get_type::<Self>().getattr("from_descriptor")?;
        Ok((rebuild, (text.as_str(), named.name())).into_pyobject(py)?.into_any())
    }
}
