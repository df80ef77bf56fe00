//! Runs a record reader on a blocking thread, and delivers its records in chunks.

use std::{
    mem::take,
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{sync::mpsc, task::JoinHandle, time::timeout};

use crate::{
    context::lock_ignoring_poison,
    intake::ReadError,
    model::{InputRecord, RecordContent, Result},
};

/// Small chunks fit in the CPU cache. However, each commit rewrites many pages of the growing indexes,
/// so the chunk size increases up to [`MAX_CHUNK_RECORDS`] during a long upload.
const MIN_CHUNK_RECORDS: usize = 4096;
const MAX_CHUNK_RECORDS: usize = 24_576;
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// The timeout after which a partial chunk from a slow sender is committed.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) type ChunkSink<'a, T> = &'a mut dyn FnMut(InputRecord<T>) -> ControlFlow<()>;

pub(super) struct RecordChunk<T> {
    pub records: Vec<InputRecord<T>>,
    /// `true` if the chunk is full-sized, which indicates that more records follow immediately.
    pub is_full: bool,
    /// The reader's result, if this is the last chunk.
    pub reader_result: Option<Result<()>>,
}

/// The incomplete chunk to which the reader appends.
struct ChunkBuffer<T> {
    records: Vec<InputRecord<T>>,
    byte_count: usize,
    /// The total number of records in previous chunks.
    previous_record_count: usize,
}

impl<T> ChunkBuffer<T> {
    fn is_full(&self) -> bool {
        self.records.len()
            >= (self.previous_record_count / 32).clamp(MIN_CHUNK_RECORDS, MAX_CHUNK_RECORDS)
            || self.byte_count >= MAX_CHUNK_BYTES
    }

    fn take_records(&mut self) -> Vec<InputRecord<T>> {
        self.byte_count = 0;
        self.previous_record_count += self.records.len();
        take(&mut self.records)
    }
}

pub(super) struct ChunkReader<T> {
    receiver: mpsc::Receiver<Vec<InputRecord<T>>>,
    buffer: Arc<Mutex<ChunkBuffer<T>>>,
    reader: JoinHandle<Result<(), ReadError>>,
}

impl<T: Send + 'static> ChunkReader<T> {
    pub fn spawn_reader(
        read_records: impl FnOnce(ChunkSink<'_, T>) -> Result<(), ReadError> + Send + 'static,
        get_size_bytes: fn(&T) -> usize,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        let buffer = Arc::new(Mutex::new(ChunkBuffer {
            records: Vec::new(),
            byte_count: 0,
            previous_record_count: 0,
        }));
        let shared_buffer = buffer.clone();
        let mut sink = move |record: InputRecord<T>| {
            let mut buffer = lock_ignoring_poison(&shared_buffer);
            if let RecordContent::Item(item) = &record.content {
                buffer.byte_count += get_size_bytes(item);
            }
            buffer.records.push(record);
            if !buffer.is_full() && !sender.is_closed() {
                return ControlFlow::Continue(());
            }
            let records = buffer.take_records();
            buffer.records.reserve(records.len());
            drop(buffer);
            sender.blocking_send(records).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        Self {
            receiver,
            buffer,
            reader: tokio::task::spawn_blocking(move || read_records(&mut sink)),
        }
    }

    /// Returns the next chunk, which may be empty. Must not be called after the last chunk.
    pub async fn next_chunk(&mut self) -> RecordChunk<T> {
        let reader_result = match timeout(FLUSH_TIMEOUT, self.receiver.recv()).await {
            Ok(Some(records)) => {
                return RecordChunk { records, is_full: true, reader_result: None };
            }
            Ok(None) => Some(
                (&mut self.reader)
                    .await
                    .map_err(Into::into)
                    .and_then(|reader_result| Ok(reader_result?)),
            ),
            Err(_) => None,
        };
        let mut buffer = lock_ignoring_poison(&self.buffer);
        // A chunk that was sent after the timeout precedes the records in `buffer`.
        match self.receiver.try_recv() {
            Ok(records) => RecordChunk { records, is_full: true, reader_result },
            Err(_) => {
                let is_full = reader_result.is_none() && buffer.records.len() >= MIN_CHUNK_RECORDS;
                RecordChunk { records: buffer.take_records(), is_full, reader_result }
            }
        }
    }
}
