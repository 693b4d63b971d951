//! Splits a stream into lines of bounded length. Lines carry scan keys, so all bytes are wiped.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use zeroize::{Zeroize, Zeroizing};

const SMALL: usize = 2048;

pub enum Next {
    Line(Zeroizing<Box<[u8]>>),
    TooLong,
    End,
}

pub struct Lines<R> {
    stream: R,
    limit: usize,
    /// Never resized, since that would leave a copy behind. Zero outside `start..end`.
    buffer: Zeroizing<Box<[u8]>>,
    start: usize,
    /// There is no newline in `start..searched`.
    searched: usize,
    end: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R, limit: usize) -> Self {
        Self { stream, limit, buffer: Box::<[u8]>::default().into(), start: 0, searched: 0, end: 0 }
    }

    pub fn into_inner(self) -> R {
        self.stream
    }

    /// Loses nothing if it is dropped while it waits.
    pub async fn next(&mut self) -> io::Result<Next> {
        loop {
            let newline = memchr::memchr(b'\n', &self.buffer[self.searched..self.end]);
            self.searched = newline.map_or(self.end, |at| self.searched + at);
            if self.searched - self.start > self.limit {
                return Ok(Next::TooLong);
            }
            if newline.is_some() {
                let line = &mut self.buffer[self.start..self.searched];
                let copy = Zeroizing::new(Box::from(&*line));
                line.zeroize();
                self.searched += 1;
                self.start = self.searched;
                return Ok(Next::Line(copy));
            }
            let held = self.end - self.start;
            if self.end == self.buffer.len() || (held == 0 && self.buffer.len() > SMALL) {
                let size = (2 * held).clamp(SMALL, SMALL.max(self.limit + 1));
                let mut buffer = Zeroizing::new(vec![0; size].into_boxed_slice());
                buffer[..held].copy_from_slice(&self.buffer[self.start..self.end]);
                (self.buffer, self.start, self.searched, self.end) = (buffer, 0, held, held);
            }
            match self.stream.read(&mut self.buffer[self.end..]).await? {
                0 => return Ok(Next::End),
                count => self.end += count,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_of_any_length_come_whole_and_leave_nothing_behind() {
        let lengths = [0, 1, SMALL - 3, 5, SMALL, 9000, 2, 10_000];
        let text: String = lengths.iter().chain(&[10_001]).map(|&n| "k".repeat(n) + "\n").collect();
        let mut lines = Lines::new(text.as_bytes(), 10_000);
        for length in lengths {
            let Ok(Next::Line(line)) = lines.next().await else { panic!("no line of {length}") };
            assert_eq!(**line, *"k".repeat(length).as_bytes());
            assert!(!lines.buffer[..lines.start].contains(&b'k'));
        }
        assert!(matches!(lines.next().await, Ok(Next::TooLong)));
    }
}
