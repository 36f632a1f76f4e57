//! The column `spent`: where a finished ticket's time went, in about ten bytes a task.
//!
//! It holds five numbers for each task that ran: its index in the version, and its [`TimeSpent`]. Each number takes
//! seven bits to a byte, lowest first, and the top bit says that another byte follows. So the columns of many tickets
//! can be joined by the database and read as one.

use crate::report::TimeSpent;
use crate::workflow::TaskIndex;

pub(super) fn encode(tasks: impl Iterator<Item = (TaskIndex, TimeSpent)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (task, spent) in tasks {
        for number in [task.0.into()].into_iter().chain(<[i64; 4]>::from(spent)) {
            let mut rest = number.max(0);
            while rest >= 0x80 {
                bytes.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            bytes.push(rest as u8);
        }
    }
    bytes
}

pub(super) fn decode(bytes: &[u8]) -> impl Iterator<Item = (TaskIndex, TimeSpent)> {
    let numbers = bytes.split_inclusive(|&byte| byte < 0x80);
    let mut numbers = numbers.map(|bytes| bytes.iter().rfold(0, |number, byte| number << 7 | i64::from(byte & 0x7f)));
    std::iter::from_fn(move || {
        let mut next = || numbers.next();
        Some((TaskIndex(next()?.try_into().ok()?), [next()?, next()?, next()?, next()?].into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed_and_can_be_joined() {
        let tasks = [(TaskIndex(2), [1, 0, 127, 128].into()), (TaskIndex(300), [7, i64::MAX, 1, 0].into())];
        let [first, second] = tasks.map(|task| encode([task].into_iter()));
        assert_eq!(first, [2, 1, 0, 127, 0x80, 1]);
        assert_eq!(decode(&[first, second].concat()).collect::<Vec<_>>(), tasks);
    }
}
