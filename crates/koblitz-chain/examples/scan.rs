//! Prints a wallet's payments as CSV: `scan WALLET SOURCE`.

use koblitz_chain::{Job, NamedWallet, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wallet, source] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: scan WALLET SOURCE".into());
    };
    let wallets = [NamedWallet::from_file(wallet, [])?];
    println!("txid,vout,priv_key_tweak");
    Job::new().scan(&mut Source::open(source)?, &wallets, |found, _progress| {
        for found in found {
            // A source with only output prefixes can name the transaction, but not the output.
            let Some(payment) = &found.payment else {
                println!("{},,", found.txid);
                continue;
            };
            let vout = payment.output.vout.map_or(String::new(), |vout| vout.to_string());
            let tweak = payment.priv_key_tweak.to_be_bytes().map(|byte| format!("{byte:02x}"));
            println!("{},{vout},{}", found.txid, tweak.concat());
        }
        Ok(())
    })?;
    Ok(())
}
