//! Tests Postgres deployments: poolers, TLS, connection parameters and database defaults.

#![cfg(unix)]

use std::{
    fs::{File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::{Child, Command},
};

use futures_util::future::join_all;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::{
    faults::assert_matches_reference,
    support::{
        Database, Server,
        tweets::{build_news_day, to_json_lines},
        wait_until,
    },
};

/// A PgBouncer process in front of a test database. It is killed on drop.
struct PgBouncer {
    process: Child,
    url: Url,
}

impl PgBouncer {
    async fn start(database: &Database, settings: &str) -> Self {
        let mut url = Url::parse(&database.url).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
        let password = url.password().unwrap_or_default();
        let users =
            database.write_file("users.txt", format!("\"{}\" \"{password}\"\n", url.username()));
        let config = format!(
            "[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {}\n{settings}\n",
            url.host_str().unwrap(),
            url.port().unwrap_or(5432),
            users.display(),
        );
        let mut command = Command::new("pgbouncer");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        // PgBouncer does not run as root.
        if users.metadata().unwrap().uid() == 0 {
            std::fs::set_permissions(database.directory(), Permissions::from_mode(0o755)).unwrap();
            command.args(["-u", "nobody"]);
        }
        let log_path = database.write_file("pgbouncer.log", "");
        command
            .arg(database.write_file("pgbouncer.ini", config))
            .stderr(File::create(&log_path).unwrap());
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(port)).unwrap();
        url.set_query(None);
        let mut pooler = Self { process: command.spawn().expect("cannot run pgbouncer"), url };
        wait_until("PgBouncer listens", async || {
            let log = std::fs::read_to_string(&log_path).unwrap();
            assert!(pooler.process.try_wait().unwrap().is_none(), "{log}");
            TcpStream::connect(("127.0.0.1", port)).await.ok()
        })
        .await;
        pooler
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Opens `url` with the environment `variables`. The error is the command's standard error.
fn open_database(database: &Database, url: &str, variables: &[(&str, &str)]) -> Result<(), String> {
    let mut command = database.build_command(&["keys", "list", "--database", url]);
    command.env("HOME", database.directory()).envs(variables.iter().copied());
    let output = command.output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_rejected(result: Result<(), String>, expected_text: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(expected_text), "expected `{expected_text}` in: {error}");
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn pgbouncer_works_in_session_mode() {
    let database = Database::new_postgres().await;
    let pooler = PgBouncer::start(&database, "").await;
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--database", pooler.url.as_str()];
    let server = Server::spawn(&database, database.build_command(&arguments)).await;
    let tweets = build_news_day("2024-05-02");
    server.send_tweets(&tweets).await;
    assert_matches_reference(&server, &tweets).await;
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn pgbouncer_is_rejected_in_other_modes() {
    let database = Database::new_postgres().await;
    for mode in ["transaction", "statement"] {
        let pooler = PgBouncer::start(&database, &format!("pool_mode = {mode}")).await;
        assert_rejected(open_database(&database, pooler.url.as_str(), &[]), "pool_mode = session");
    }
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn concurrent_writes_succeed_under_any_default_isolation_level() {
    for level in ["repeatable read", "serializable"] {
        let database = Database::new_postgres().await;
        let name = database.execute_sql("SELECT current_database()::text").await.remove(0);
        let statement =
            format!("ALTER DATABASE {name} SET default_transaction_isolation = '{level}'");
        database.execute_sql(&statement).await;
        let servers = join_all([Server::start(&database), Server::start(&database)]).await;
        let tweets = build_news_day("2024-05-02");
        let batches = tweets.chunks(2).zip(servers.iter().cycle());
        let uploads = batches.map(|(batch, server)| server.post("/tweets", to_json_lines(batch)));
        for response in join_all(uploads).await {
            response.expect_ok();
        }
        assert_matches_reference(&servers[0], &tweets).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn database_that_is_not_utf8_is_rejected() {
    let database = Database::new_postgres().await;
    let name = database.execute_sql("SELECT current_database() || '_latin1'").await.remove(0);
    let options = "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0";
    database.execute_sql(&format!("CREATE DATABASE {name} {options}")).await;
    let mut url = Url::parse(&database.url).unwrap();
    url.set_path(&name);
    let result = open_database(&database, url.as_str(), &[]);
    database.execute_sql(&format!("DROP DATABASE {name} WITH (FORCE)")).await;
    assert_rejected(result, "encoding is LATIN1");
}

/// Writes `{name}.crt` and `{name}.key` to the test's directory.
fn create_certificate(database: &Database, name: &str, extra_arguments: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {extra_arguments}"
    );
    let mut command = Command::new("openssl");
    command.current_dir(database.directory()).args(arguments.split_whitespace());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
#[ignore = "needs Postgres and PgBouncer: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn server_certificate_is_verified_against_sslrootcert() {
    let database = Database::new_postgres().await;
    create_certificate(&database, "root", "");
    create_certificate(&database, "other", "");
    let leaf_arguments = "-CA root.crt -CAkey root.key -addext subjectAltName=DNS:db.test \
        -addext basicConstraints=CA:FALSE";
    create_certificate(&database, "server", leaf_arguments);
    let key_path = database.directory().join("server.key");
    std::fs::set_permissions(&key_path, Permissions::from_mode(0o644)).unwrap();
    let settings = format!(
        "client_tls_sslmode = require\nclient_tls_key_file = {}\nclient_tls_cert_file = {}",
        key_path.display(),
        key_path.with_extension("crt").display(),
    );
    let pooler = PgBouncer::start(&database, &settings).await;
    let connect = |query: &str, variables: &[(&str, &str)]| {
        open_database(&database, &format!("{}?{query}", pooler.url), variables)
    };
    let matching_host = "host=db.test&hostaddr=127.0.0.1";
    let system_roots = [("SSL_CERT_FILE", "root.crt")];

    connect("sslmode=require", &[]).unwrap();
    connect("sslmode=require&sslrootcert=root.crt", &[]).unwrap();
    connect(&format!("sslmode=verify-full&sslrootcert=root.crt&{matching_host}"), &[]).unwrap();
    connect(&format!("sslrootcert=system&{matching_host}"), &system_roots).unwrap();
    assert_rejected(connect("sslmode=verify-full&sslrootcert=root.crt", &[]), "not valid for name");
    assert_rejected(connect(&format!("sslrootcert=system&{matching_host}"), &[]), "UnknownIssuer");
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let query = format!("sslmode={mode}&sslrootcert=other.crt");
        assert_rejected(connect(&query, &system_roots), "UnknownIssuer");
    }
    let variables = [("PGSSLMODE", "require"), ("PGSSLROOTCERT", "other.crt")];
    assert_rejected(connect("", &variables), "UnknownIssuer");
    assert_rejected(connect("sslcert=server.crt&sslkey=server.key", &[]), "0600");
    let other_root = std::fs::read(database.directory().join("other.crt")).unwrap();
    database.write_file(".postgresql/root.crt", other_root);
    assert_rejected(connect("sslmode=require", &[]), "UnknownIssuer");
}

#[tokio::test]
async fn unsupported_connection_parameters_are_rejected() {
    let database = Database::new_sqlite();
    // Nothing listens in this directory, so a parameter that is accepted gives a connection error.
    let url =
        format!("postgres://user:secret@localhost/name?host={}", database.directory().display());
    for (name, variable, value) in [
        ("channel_binding", "PGCHANNELBINDING", "require"),
        ("gssencmode", "PGGSSENCMODE", "require"),
        ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
        ("service", "PGSERVICE", "production"),
        ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
        ("sslcrl", "PGSSLCRL", "revoked.crl"),
        ("sslmode", "PGSSLMODE", "verify_full"),
        ("sslmode", "PGSSLMODE", "verify-ca"),
        ("sslrootcert", "PGSSLROOTCERT", "missing.crt"),
        ("target_session_attrs", "PGTARGETSESSIONATTRS", "read-write"),
    ] {
        assert_rejected(open_database(&database, &format!("{url}&{name}={value}"), &[]), name);
        assert_rejected(open_database(&database, &url, &[(variable, value)]), name);
    }
    for (query, expected_text) in [
        ("sslpassword=secret", "`sslpassword`"),
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("channel_binding=prefer&connect_timeout=10", "cannot connect"),
    ] {
        let error = open_database(&database, &format!("{url}&{query}"), &[]).unwrap_err();
        assert!(error.contains(expected_text) && !error.contains("secret"), "{error}");
    }
}
