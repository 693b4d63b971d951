//! The cost of a row for each wallet against the number of wallets: a line for each CPU.

use super::results::Cpu;
use super::svg::{self, GREY, bar, text};
use crate::data::crowd::SIZES;
use crate::text::{count, ratio};

const LEFT: f64 = 90.0;
const RIGHT: f64 = 800.0;
const TOP: f64 = 80.0;
const BOTTOM: f64 = 340.0;
/// The marks on the axis of cost, in per cent. Both axes are logarithmic.
const MARKS: [f64; 7] = [100.0, 50.0, 20.0, 10.0, 5.0, 2.0, 1.0];
const COLOURS: [&str; 5] = ["#1f6feb", "#1a7f37", "#bc4c00", "#8250df", "#59636e"];

fn x(wallets: usize) -> f64 {
    let most = SIZES[SIZES.len() - 1] as f64;
    LEFT + (RIGHT - LEFT) * (wallets as f64).log(most)
}

fn y(per_cent: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * per_cent.log(MARKS[0])
}

pub fn render(cpus: &[Cpu]) -> String {
    let mut svg = svg::start(
        BOTTOM + 60.0 + 18.0 * cpus.len() as f64,
        "The cost of a row for each wallet, as a part of libsecp256k1's",
        "One thread, by the number of wallets scanned together. Lower is better. \
         Each point shows the speed-up.",
    );
    for mark in MARKS {
        svg += &bar(LEFT - 20.0, y(mark), RIGHT - LEFT + 40.0, 1.0, "#d1d9e0");
        svg += &text(20.0, y(mark) + 4.0, GREY, &format!("{mark}%"));
    }
    for wallets in SIZES {
        svg += &text(x(wallets), BOTTOM + 20.0, "text-anchor=\"middle\"", &count(wallets));
    }
    for (at, (cpu, colour)) in cpus.iter().zip(COLOURS.into_iter().cycle()).enumerate() {
        let mut line = String::new();
        let mut commit = "";
        for (wallets, (row, lead)) in SIZES.into_iter().filter_map(|n| Some((n, cpu.scan(n)?))) {
            let x = x(wallets);
            let y = y(100.0 / lead);
            line += &format!("{x:.1},{y:.1} ");
            svg += &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\" fill=\"{colour}\"/>\n");
            svg += &text(x + 6.0, y - 7.0, &format!("fill=\"{colour}\""), &ratio(lead));
            commit = &row.commit;
        }
        let style = format!("fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"");
        svg += &format!("<polyline points=\"{}\" {style}/>\n", line.trim_end());
        let key = BOTTOM + 44.0 + 18.0 * at as f64;
        svg += &bar(20.0, key, 12.0, 12.0, colour);
        svg += &text(37.0, key + 10.0, GREY, &format!("{}, commit {commit}", cpu.name));
    }
    svg + "</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Record;

    #[test]
    fn a_tenth_of_the_cost_lies_half_way_down() {
        let mut row = Record::example("1,000 wallets", &[1.0], &[10.0]);
        row.group = "wallets".into();
        let svg = render(&[Cpu { name: "a CPU".into(), records: vec![row] }]);
        assert!(svg.contains("<polyline points=\"800.0,210.0\"") && svg.contains(">10.00×<"));
    }
}
