//! A Bitcoin Core `blocks` folder, read without the node's database and so without stopping it.

mod block_file;
mod chain;
mod files;
mod leftovers;
mod records;
mod store;
mod tree;
mod undo;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use self::chain::Chain;
use self::files::Files;
use self::records::{DataFile, Kind};
use self::store::Store;
use self::tree::{Place, id};
use crate::block::{Block, Header, Prevouts, Spent, Visitor, undo_checksum, walk_bytes};
use crate::pipeline::all_cores;
use crate::reader::{Blocks, Plan, Reader, Request, Source};
use crate::{Cancel, Error, Hash256, Hint, Network, Result};

/// Block bytes for each tweak row, roughly, on mainnet.
const BYTES_PER_ROW: u64 = 1000;

pub(crate) fn open(path: &Path) -> Result<Source> {
    let files = Files::open(path)?;
    let name = files.path.display().to_string();
    let store = Arc::new(Store::new(files));
    Ok(Source::new(name, Folder { store, whole: OnceLock::new(), surveyed: Mutex::default() }))
}

struct Folder {
    store: Arc<Store>,
    /// The chain in all files.
    whole: OnceLock<Result<Arc<Chain>>>,
    /// The chain that the last `survey` found, which may be that in the newest files.
    surveyed: Mutex<Option<Arc<Chain>>>,
}

impl Folder {
    fn surveyed(&self) -> Option<Arc<Chain>> {
        self.surveyed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A chain that has `height` if the whole one does.
    fn chain_at(&self, height: u32) -> Result<Arc<Chain>> {
        let surveyed = self.surveyed().filter(|chain| chain.first <= height);
        surveyed.map_or_else(|| self.whole_chain(all_cores(), &Cancel::new()), Ok)
    }

    fn whole_chain(&self, threads: usize, cancel: &Cancel) -> Result<Arc<Chain>> {
        if let Some(chain) = self.whole.get() {
            return chain.clone();
        }
        let chain = Chain::survey(&self.store, 0, threads, cancel).map(Arc::new);
        cancel.check()?;
        self.whole.get_or_init(|| chain).clone()
    }

    /// Reading every header takes a million seeks on mainnet, so the newest files are tried first.
    fn chain_from(&self, start: u32, request: &Request) -> Result<Arc<Chain>> {
        let serves = |chain: &Chain| {
            chain.heights().contains(&start) && request.to.is_none_or(|to| to >= start)
        };
        if let Some(chain) = self.surveyed().filter(|chain| serves(chain)) {
            return Ok(chain);
        }
        if self.whole.get().is_none() {
            let store = &self.store;
            let survey = |skip| {
                let chain = (skip > 0)
                    .then(|| Chain::survey(store, skip, request.threads, &request.cancel));
                chain.and_then(Result::ok).filter(serves)
            };
            let guess = store.files_below_if_ordered(start)?;
            let mut chain = survey(guess);
            // No older file can hold what follows a recent tip.
            let tip = chain.as_ref().and_then(|chain| chain.blocks.last());
            if !tip.map_or(Ok(false), |&tip| store.is_recent(tip))? {
                let skip = store.files_below(start)?;
                if skip != guess {
                    chain = survey(skip);
                }
            }
            if let Some(chain) = chain {
                return Ok(Arc::new(chain));
            }
        }
        self.whole_chain(request.threads, &request.cancel)
    }

    /// Why the chain does not reach down to `start`.
    fn gap(&self, chain: &Chain, start: u32) -> Result<Error> {
        let (first, last) = chain.heights().into_inner();
        let missing = Header::parse(&self.store.header(chain.blocks[0])?).previous;
        let lost = self.store.pairing(chain.blocks[0].file)?.fault.as_ref();
        let why = match chain.damage.as_ref().or(lost) {
            Some(damage) => damage.to_string(),
            None => "the node is pruned, or a file is lost".into(),
        };
        Ok(Error::incomplete(format!(
            "the chain has a gap: block {missing} at height {} is missing ({why}). Heights {start} \
             to {} cannot be scanned; <hint> scans the rest, up to {last}",
            first - 1,
            first - 1,
        ))
        .with_hint(Hint::StartAt(first)))
    }
}

impl Reader for Folder {
    fn network(&self) -> Option<Network> {
        Some(self.store.files.network)
    }

    fn survey(&self, request: &Request, lowest: u32) -> Result<Vec<String>> {
        let chain = self.chain_from(lowest, request)?;
        chain.check_reaches(request.to)?;
        let notes = chain.notes.clone();
        *self.surveyed.lock().unwrap_or_else(PoisonError::into_inner) = Some(chain);
        Ok(notes)
    }

    fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(self.chain_at(u32::MAX).ok()?.heights())
    }

    fn header(&self, height: u32) -> Result<Option<[u8; 80]>> {
        let chain = self.chain_at(height)?;
        let place = height.checked_sub(chain.first).and_then(|at| chain.blocks.get(at as usize));
        place.map(|&place| self.store.header(place)).transpose()
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let default_from = self.store.files.network.first_height();
        let start = request.from.or(request.birth).unwrap_or(default_from);
        let chain = self.chain_from(start, request)?;
        chain.check_reaches(request.to)?;
        if start < chain.first {
            return Err(self.gap(&chain, start)?);
        }
        let heights = request.range(chain.heights(), default_from)?;

        let index = |height: &u32| (height - chain.first) as usize;
        let mut next = index(heights.start());
        let end = index(heights.end()) + 1;
        let weight = weigh(&chain.blocks[next..end]);
        let unit_bytes = request.share(weight / BYTES_PER_ROW) as u64 * BYTES_PER_ROW;
        let store = self.store.clone();
        let notes = chain.notes.clone();
        let units = std::iter::from_fn(move || {
            let start = next;
            let mut bytes = 0;
            while next < end && bytes < unit_bytes {
                bytes += u64::from(chain.blocks[next].record.len);
                next += 1;
            }
            let first = chain.first + start as u32;
            let blocks = chain.blocks[start..next].to_vec();
            (next > start).then(|| Ok(Run { store: store.clone(), first, blocks }))
        });
        Ok(Plan { heights: Some(heights), notes, ..Plan::new(units, Some(weight)) })
    }
}

fn weigh(blocks: &[Place]) -> u64 {
    blocks.iter().map(|place| u64::from(place.record.len)).sum()
}

/// Consecutive blocks.
struct Run {
    store: Arc<Store>,
    first: u32,
    blocks: Vec<Place>,
}

impl Run {
    fn add(
        &self,
        visitor: &mut dyn Visitor,
        blk: &mut DataFile,
        place: Place,
        height: u32,
    ) -> Result<()> {
        let bytes = blk.read(place.record)?;
        let block = Block::parse(&bytes).map_err(|error| blk.at(place.record.offset, error))?;
        let Header { hash, previous, .. } = block.header;
        if id(hash) != place.id {
            return Err(
                blk.at(place.record.offset, Error::malformed("the file changed while it was read"))
            );
        }
        if previous == Hash256::default() {
            // The genesis block has no undo record. This is that of any lone coinbase.
            return walk_bytes(&bytes, Spent::Undo(&[0]), Some(height), visitor).map(drop);
        }

        let files = &self.store.files;
        let pairing = self.store.pairing(place.file)?;
        let Some(undo) = pairing.undo(place.id) else {
            let missing = format!("the undo data of block {hash} at height {height} is missing");
            let error = match pairing.fault.clone().or(pairing.debris.clone()) {
                Some(fault) => fault.about(missing),
                None => Error::incomplete(missing),
            };
            return Err(error.in_file(files.name(Kind::Undo, place.file).display()));
        };
        let mut rev = files.file(Kind::Undo, place.file)?;
        let record = rev.read(undo.record)?;
        let (body, checksum) = record.split_at(undo.record.len as usize);
        let mut add = || {
            if undo_checksum(previous, body) != checksum {
                return Err(Error::malformed("the file changed while it was read"));
            }
            block.walk(&Prevouts::parse(Spent::Undo(body))?, height, visitor).map(drop)
        };
        add().map_err(|error| rev.at(undo.record.offset, error))
    }
}

impl Blocks for Run {
    fn weight(&self) -> u64 {
        weigh(&self.blocks)
    }

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<()> {
        let mut height = self.first;
        for same_file in self.blocks.chunk_by(|a, b| a.file == b.file) {
            let mut blk = self.store.files.file(Kind::Blocks, same_file[0].file)?;
            for &place in same_file {
                self.add(visitor, &mut blk, place, height)?;
                height += 1;
            }
        }
        Ok(())
    }
}
