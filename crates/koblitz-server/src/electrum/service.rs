//! What all Electrum connections use.

use std::sync::Arc;

use koblitz::silent_payments;
use koblitz_chain::Network;

use super::endpoint::Endpoint;
use super::wire::message::RpcError;
use crate::state::State;

pub struct Service {
    pub(super) state: Arc<State>,
    pub(super) upstream: Option<Arc<Endpoint>>,
}

impl Service {
    pub fn new(state: Arc<State>, upstream: Option<Endpoint>) -> Self {
        Self { state, upstream: upstream.map(Arc::new) }
    }

    /// Counts `fault` if it is a refusal at a limit.
    pub(super) fn counted(&self, fault: RpcError) -> RpcError {
        self.state.metrics.refusals.add(fault.is_limit.into());
        fault
    }

    /// On regtest, Sparrow drops notifications for any address that does not start with `sprt`.
    pub(super) fn addresses(&self) -> silent_payments::Network {
        match self.state.followed.network {
            Network::Regtest => silent_payments::Network::Regtest,
            network => network.addresses(),
        }
    }
}
