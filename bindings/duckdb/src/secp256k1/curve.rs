//! Multiplying and adding compressed points.

use koblitz::{Backend, PublicKey, SecretKey, batch};
use zeroize::Zeroizing;

use crate::ffi::{Blobs, DataChunk, List, Lists, Values};
use crate::{Result, points};

/// The valid scalars of a column, and their rows.
fn secret_keys(chunk: &DataChunk, column: usize) -> Result<(Vec<usize>, Vec<SecretKey>)> {
    let scalars: Blobs = chunk.column(column)?;
    // Growing would leave copies behind.
    let mut keys = (Vec::new(), Vec::with_capacity(chunk.len()));
    let parse = |row| Some((row, SecretKey::from_slice(scalars.get(row)?).ok()?));
    keys.extend(chunk.rows().filter_map(parse));
    Ok(keys)
}

/// A column that is NULL but for these rows.
fn scatter(chunk: &DataChunk, points: impl Iterator<Item = (usize, [u8; 33])>) -> Values {
    let mut column = Zeroizing::new(vec![None; chunk.len()]);
    points.for_each(|(row, point)| column[row] = Some(point));
    Values::blobs(column.iter().map(Option::as_ref))
}

pub fn create(chunk: &DataChunk) -> Result<Values> {
    let (rows, keys) = secret_keys(chunk, 0)?;
    let points = batch::public_keys(Backend::best(), &keys);
    Ok(scatter(chunk, rows.into_iter().zip(points.iter().map(PublicKey::serialize))))
}

pub fn multiply(chunk: &DataChunk) -> Result<Values> {
    let (encodings, (rows, keys)): (Blobs, _) = (chunk.column(0)?, secret_keys(chunk, 1)?);
    let points = points::parse_compressed(rows.iter().map(|&row| encodings.get(row)));
    let (rows, items): (Vec<_>, Vec<_>) = (rows.into_iter().zip(points).zip(&keys))
        .filter_map(|((row, point), key)| Some((row, (point?, key))))
        .unzip();
    let products = batch::shared_secret_points(Backend::best(), &items);
    Ok(scatter(chunk, rows.into_iter().zip(products.iter().map(compress))))
}

/// From big-endian x and y, without a branch: the point may be a shared secret.
fn compress(coordinates: &[u8; 64]) -> [u8; 33] {
    let mut point = [2 | coordinates[63] & 1; 33];
    point[1..].copy_from_slice(&coordinates[..32]);
    point
}

pub fn combine(chunk: &DataChunk) -> Result<Values> {
    let lists: Lists<Blobs> = chunk.column(0)?;
    let lists: Vec<_> = chunk.rows().map(|row| lists.get(row)).collect();
    let points = points::parse_compressed(lists.iter().flatten().copied().flat_map(List::iter));
    let mut rest = &points[..];
    let terms = |list: &Option<List<Blobs>>| {
        let terms = rest.split_off(..list.as_ref()?.len())?;
        terms.iter().map(Option::as_ref).collect::<Option<Vec<_>>>()
    };
    let terms: Vec<_> = lists.iter().map(terms).collect();
    // Pairs, which are what a scan adds, share their inversions.
    let pairs = terms.iter().flatten().filter(|terms| terms.len() == 2);
    let pairs: Vec<_> = pairs.map(|pair| (*pair[0], *pair[1])).collect();
    let mut pair_sums = batch::combine(Backend::best(), &pairs).into_iter();
    let sum = |terms: &Option<Vec<&PublicKey>>| match terms.as_deref()? {
        [_, _] => pair_sums.next()?.ok(),
        terms => PublicKey::combine_keys(terms).ok(),
    };
    Ok(Values::blobs(terms.iter().map(sum).map(|sum| Some(sum?.serialize()))))
}
