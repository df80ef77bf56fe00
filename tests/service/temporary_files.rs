//! Tests that a killed command leaves no temporary file that contains tweets.

use std::{
    fs,
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::support::{
    Database, Server,
    tweets::{generate_background_tweets, to_json_lines},
    wait_until,
};

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Returns `true` if `process` has a non-empty file open in `directory`, with or without a name.
fn is_writing_in(process: &Child, directory: &Path) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", process.id())).into_iter().flatten();
    descriptors.flatten().map(|entry| entry.path()).any(|descriptor| {
        fs::read_link(&descriptor).is_ok_and(|target| target.starts_with(directory))
            && fs::metadata(&descriptor).is_ok_and(|metadata| metadata.len() > 0)
    })
}

#[tokio::test]
async fn killed_export_or_backup_leaves_no_partial_file() {
    let database = Database::new_sqlite();
    database
        .write_file("tweets.jsonl", to_json_lines(&generate_background_tweets("2024-05-02", 10)));
    database.run_command(&["import", "tweets.jsonl"]);
    // 80 MB, which is more than one chunk of a backup's copy, and slow enough to be interrupted.
    database
        .execute_sql("INSERT INTO source_state SELECT key, hex(zeroblob(4000000)) FROM tweet")
        .await;
    for command in ["export", "backup"] {
        let output_directory = tempfile::tempdir().unwrap();
        let output_path = output_directory.path().join("copy");
        let mut process = database.build_command(&[command]).arg(&output_path).spawn().unwrap();
        while !is_writing_in(&process, output_directory.path()) {
            assert_eq!(process.try_wait().unwrap(), None, "{command} ended before it was killed");
        }
        process.kill().unwrap();
        process.wait().unwrap();
        assert_eq!(list_directory(output_directory.path()), [] as [PathBuf; 0], "{command}");
    }

    let copy = Database::new_sqlite();
    database.run_command(&["backup", copy.url.trim_start_matches("sqlite://")]);
    assert_eq!(list_directory(copy.directory()).len(), 1);
    assert_eq!(copy.execute_sql("PRAGMA integrity_check").await, ["ok"]);
    assert_eq!(copy.execute_sql("PRAGMA journal_mode").await, ["delete"]);
    assert_eq!(copy.execute_sql("SELECT source FROM source_state").await.len(), 10);
}

#[tokio::test]
async fn killed_process_group_leaves_no_temporary_database() {
    let database = Database::new_sqlite();
    for arguments in [&["detect", "-"][..], &["serve", "--demo", "--listen", "127.0.0.1:0"]] {
        let temp_directory = tempfile::tempdir().unwrap();
        let mut command = database.build_command(arguments);
        command.env("TMPDIR", temp_directory.path()).process_group(0);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let tweets = to_json_lines(&generate_background_tweets("2024-05-02", 10));
        process.stdin.as_ref().unwrap().write_all(tweets.as_bytes()).unwrap();
        wait_until("the temporary database is open", async || {
            is_writing_in(&process, temp_directory.path()).then_some(())
        })
        .await;

        let script = format!("kill -s KILL -- -{}", process.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        assert!(!process.wait().unwrap().success());
        wait_until("the temporary database is deleted", async || {
            list_directory(temp_directory.path()).is_empty().then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn spooled_upload_uses_anonymous_file() {
    let (database, temp_directory) = (Database::new_sqlite(), tempfile::tempdir().unwrap());
    let mut command = database.build_command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("TMPDIR", temp_directory.path());
    let server = Server::spawn(&database, command).await;
    // A zip file is spooled completely before parsing, and this upload never completes.
    let mut socket =
        std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = "POST /tweets HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9000000\r\n\r\n";
    socket.write_all(&[head.as_bytes(), b"PK\x03\x04", &vec![0; 1 << 20]].concat()).unwrap();
    wait_until("the upload is spooled", async || {
        is_writing_in(&server.process, temp_directory.path()).then_some(())
    })
    .await;
    assert_eq!(list_directory(temp_directory.path()), [] as [PathBuf; 0]);
}
