//! Limits the memory that the bodies of read requests and their responses occupy.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use crate::{
    context::lock_ignoring_poison,
    model::{Error, ErrorKind, Result},
};

/// A reservation up to this size always succeeds. `limits.connections` bounds their number.
const MAX_EXEMPT_BYTES: usize = 64 << 10;

pub struct MemoryBudget {
    limit_bytes: usize,
    used_bytes: Mutex<usize>,
}

impl MemoryBudget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { limit_bytes, used_bytes: Mutex::new(0) })
    }

    pub fn create_reservation(self: &Arc<Self>) -> Arc<MemoryReservation> {
        Arc::new(MemoryReservation { budget: self.clone(), byte_count: AtomicUsize::new(0) })
    }
}

/// One request's share of the budget, released on drop.
pub struct MemoryReservation {
    budget: Arc<MemoryBudget>,
    byte_count: AtomicUsize,
}

impl MemoryReservation {
    /// Fails unless as many bytes stay free as the reservation then has, so large responses cannot
    /// exclude smaller ones.
    pub fn add_bytes(&self, added_bytes: usize) -> Result<()> {
        let (limit, mut used_bytes) =
            (self.budget.limit_bytes, lock_ignoring_poison(&self.budget.used_bytes));
        let byte_count = self.byte_count.load(Ordering::Relaxed) + added_bytes;
        if byte_count > MAX_EXEMPT_BYTES {
            if byte_count > limit / 2 {
                let detail = format!(
                    "the request and its response exceed half of `limits.response_memory_bytes`, \
                     {limit}; request fewer items"
                );
                return Err(Error::new(ErrorKind::TooLarge, "response_too_large", detail));
            }
            if *used_bytes + added_bytes + byte_count > limit {
                let detail =
                    format!("other responses are using `limits.response_memory_bytes`, {limit}");
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    "response_memory_exhausted",
                    detail,
                ));
            }
        }
        *used_bytes += added_bytes;
        self.byte_count.store(byte_count, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        *lock_ignoring_poison(&self.budget.used_bytes) -= *self.byte_count.get_mut();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn large_reservations_leave_memory_for_smaller_ones() {
        let budget = MemoryBudget::new(8 * MIB);
        let [first, second] = [(); 2].map(|()| budget.create_reservation());
        assert_eq!(first.add_bytes(4 * MIB + 1).unwrap_err().code, "response_too_large");
        first.add_bytes(4 * MIB).unwrap();
        assert_eq!(second.add_bytes(3 * MIB).unwrap_err().code, "response_memory_exhausted");
        second.add_bytes(2 * MIB).unwrap();
        drop(first);
        second.add_bytes(2 * MIB).unwrap();
    }
}
