//! The rows, one group a file.
//!
//! To add a group, write a file with a `GROUP`, list it here, and describe it in
//! `docs/benchmarks/method.md`, under the heading `## NAME`.

mod batch;
mod binary;
mod blocks;
mod cli;
mod coins;
mod consumer;
mod ecmult;
mod folder;
mod index;
mod light;
mod limit;
mod mempool;
mod ops;
mod outside;
mod protocols;
mod release;
mod scan;
mod server;
mod steps;
mod verify;
mod wallets;

use crate::harness::Group;

pub const ALL: &[Group] = &[
    scan::GROUP,
    steps::GROUP,
    limit::GROUP,
    wallets::GROUP,
    batch::GROUP,
    verify::GROUP,
    ops::GROUP,
    ecmult::GROUP,
    protocols::GROUP,
    blocks::GROUP,
    cli::GROUP,
    index::GROUP,
    coins::GROUP,
    folder::GROUP,
    server::GROUP,
    light::GROUP,
    mempool::GROUP,
    consumer::GROUP,
    release::GROUP,
];

pub fn help() -> String {
    ALL.iter().fold("Groups:".into(), |text, g| format!("{text}\n  {:<10} {}", g.name, g.about))
}
