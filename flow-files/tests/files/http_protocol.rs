//! Redirects, content codings, media types and repeated requests, as RFC 9110 defines them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use flow_runtime::RunReport;
use serde_json::{Value, json};

use crate::support::*;

const POST: &str = "extras: {body: {id: 1}}";

/// Sends the responses in order, then repeats the last. Returns the URL and the requests received.
/// A connection stays open if the response has the header `x-stall`.
fn start_server(responses: Vec<Vec<u8>>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stalled_streams = Vec::new();
        for (index, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let mut request = String::new();
            while stream.read_line(&mut request).unwrap() > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            _ = sender.send(request);
            let response = &responses[index.min(responses.len() - 1)];
            _ = stream.get_mut().write_all(response);
            if response.windows(7).any(|window| window == b"x-stall") {
                stalled_streams.push(stream);
            }
        }
    });
    (url, receiver)
}

fn build_response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

fn create_project(url: &str, options: &str) -> Project {
    Project::from_tasks(&[&format!(
        "id: a, type: http, command: '{url}/old', retries: 2, retry_delay: 1ms, {options}"
    )])
}

async fn run_request(options: &str, responses: Vec<Vec<u8>>) -> (RunReport, Vec<String>) {
    let (url, requests) = start_server(responses);
    let report = create_project(&url, options).run().await;
    (report, requests.try_iter().collect())
}

async fn run_get(headers: &str, body: impl AsRef<[u8]>) -> RunReport {
    run_request("", vec![build_response(&format!("200 OK\r\n{headers}"), body)]).await.0
}

fn compress_gzip(data: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zlib(data: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn only_status_303_changes_the_method_and_drops_the_body() {
    for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
        for status in [301, 302, 303, 307, 308] {
            let redirect = build_response(&format!("{status} Redirect\r\nlocation: /new"), "");
            let options = format!("extras: {{method: {method}, body: {{id: 1}}}}");
            let (report, requests) =
                run_request(&options, vec![redirect, build_response("200 OK", "ok")]).await;
            if status == 302 && ["POST", "PATCH"].contains(&method) {
                assert_contains(
                    &get_error(&report, "a"),
                    &format!("whether the server processed the {method}"),
                );
                assert_eq!(requests.len(), 1);
                continue;
            }
            assert_eq!(get_output(&report, "a"), "ok");
            assert_contains(&requests[1], &format!("{} /new ", if status == 303 { "GET" } else { method }));
            assert_eq!(requests[1].ends_with(r#"{"id":1}"#), status != 303, "{method} {status}");
            assert_eq!(requests[1].contains("content-"), status != 303, "{method} {status}");
        }
    }
}

#[tokio::test]
async fn an_unusable_redirect_is_fatal() {
    for (head, expected, request_count) in [
        ("301 Moved\r\nlocation: /old", "limit of 10 redirects", 11),
        ("301 Moved\r\nlocation: mailto:nobody", "not an HTTP URL", 1),
        ("301 Moved", "answered 301", 1),
        ("304 Not Modified\r\nlocation: /new", "answered 304", 1),
    ] {
        let (report, requests) = run_request("", vec![build_response(head, "")]).await;
        assert_contains(&get_error(&report, "a"), expected);
        assert_eq!(requests.len(), request_count);
    }
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_the_origin() {
    let (other_url, other_requests) = start_server(vec![build_response("200 OK", "")]);
    let responses = ["/new", &other_url]
        .map(|location| build_response(&format!("307 Moved\r\nlocation: {location}"), ""));
    let options = "extras: {headers: {Authorization: credential, Cookie: credential}}";
    let (_, requests) = run_request(options, responses.into()).await;
    assert_eq!(requests[1].matches("credential").count(), 2);
    assert!(!other_requests.try_recv().unwrap().contains("credential"));
}

#[tokio::test]
async fn an_accepted_post_is_not_retried() {
    let see_other = build_response("303 See Other\r\nlocation: /result", "");
    for responses in [
        vec![build_response("201 Created\r\ncontent-type: application/json", "Created")],
        vec![build_response("201 Created\r\ncontent-encoding: gzip", "Created")],
        vec![build_response("201 Created", vec![b'x'; (16 << 20) + 1])],
        vec![b"HTTP/1.1 201 Created\r\ncontent-length: 9\r\n\r\ncut".to_vec()],
        vec![see_other.clone(), build_response("503 Unavailable", "")],
        vec![see_other, Vec::new()],
    ] {
        let (report, requests) = run_request(POST, responses).await;
        assert_contains(&get_error(&report, "a"), "the server accepted the POST");
        assert_eq!(requests.iter().filter(|request| request.starts_with("POST")).count(), 1);
    }
}

#[tokio::test]
async fn a_timeout_in_the_response_body_does_not_repeat_a_post() {
    let response = b"HTTP/1.1 200 OK\r\nx-stall: 1\r\ncontent-length: 9\r\n\r\npart".to_vec();
    let (url, requests) = start_server(vec![response]);
    let project = create_project(&url, &format!("timeout: 1h, {POST}"));
    let run = project.prepare_run().start().unwrap();
    let log = project.get_run_directory().log("a", None, 1, flow_files::Stream::Stdout);
    project.expire_timeout_after(log.to_str().unwrap()).await;
    let report = finish_run(run).await;
    assert_contains(&get_error(&report, "a"), "the server accepted the POST");
    assert_eq!(requests.try_iter().count(), 1);
}

#[tokio::test]
async fn an_idempotent_request_is_retried_after_a_truncated_response() {
    let truncated = b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut".to_vec();
    let (report, _) =
        run_request("extras: {method: PUT}", vec![truncated, build_response("200 OK", "ok")]).await;
    assert_eq!(get_output(&report, "a"), "ok");
}

#[tokio::test]
async fn content_codings_are_decoded() {
    for (coding, body) in [
        ("gzip", compress_gzip("a,b")),
        ("X-GZIP", compress_gzip("a,b")),
        ("gzip", [compress_gzip("a,"), compress_gzip("b")].concat()),
        ("deflate", compress_zlib("a,b")),
        ("deflate, gzip", compress_gzip(compress_zlib("a,b"))),
        ("identity", b"a,b".to_vec()),
    ] {
        assert_eq!(get_output(&run_get(&format!("content-encoding: {coding}"), body).await, "a"), "a,b");
    }
    assert_eq!(get_output(&run_get("content-encoding: gzip", "").await, "a"), Value::Null);
    let not_found = build_response("404 Not Found\r\ncontent-encoding: gzip", compress_gzip("no such order"));
    assert_contains(
        &get_error(&run_request("", vec![not_found]).await.0, "a"),
        "404 Not Found: no such order",
    );
}

#[tokio::test]
async fn an_undecodable_body_is_an_error() {
    let truncate = |data: Vec<u8>| data[..data.len() - 5].to_vec();
    for (header, body, expected) in [
        ("content-encoding: br", b"a,b".to_vec(), "`Content-Encoding` `br`"),
        ("content-encoding: gzip", truncate(compress_gzip("a,b")), "not valid gzip"),
        ("content-encoding: deflate", truncate(compress_zlib("a,b")), "not valid deflate"),
        ("content-encoding: gzip", compress_gzip(vec![b'x'; 1 << 20]).repeat(17), "limit of 16 MiB"),
        ("content-type: image/png", b"\x89PNG".to_vec(), "not valid UTF-8"),
        ("content-type: text/plain; charset=shift_jis", b"\x81".to_vec(), "not valid Shift_JIS"),
        ("content-type: text/plain; charset=utf-32le", b"a\0\0\0".to_vec(), "unknown charset"),
    ] {
        assert_contains(&get_error(&run_get(header, body).await, "a"), expected);
    }
    let report = Project::from_tasks(&[r"id: a, command: [printf, '\377'], output: text"]).run().await;
    assert_contains(&get_error(&report, "a"), "not text");
}

#[tokio::test]
async fn media_types_are_parsed_with_optional_whitespace_and_any_case() {
    for media_type in [
        "application/json ; charset=utf-8",
        "Application/JSON;",
        "application/json;;\tcharset",
        "application/json; profile=a b",
        "application/ld+json\t; profile=\"a; b\"",
    ] {
        assert_eq!(
            get_output(&run_get(&format!("content-type: {media_type}"), "[1]").await, "a"),
            json!([1])
        );
    }
    let report = run_get("content-type: text/plain ; Charset=\"ISO-8859-1\" ;", b"\xe9").await;
    assert_eq!(get_output(&report, "a"), "é");
}

#[tokio::test]
async fn content_length_is_the_length_of_the_body() {
    for (extras, expected) in [
        ("method: POST", Some("0")),
        ("method: PUT", Some("0")),
        ("method: PATCH", Some("0")),
        ("body: ''", Some("0")),
        ("body: four, headers: {Content-Length: 2}", Some("4")),
        ("method: GET", None),
    ] {
        let (_, requests) =
            run_request(&format!("extras: {{{extras}}}"), vec![build_response("200 OK", "")]).await;
        assert_eq!(requests[0].lines().find_map(|line| line.strip_prefix("content-length: ")), expected);
    }
}

#[test]
fn plain_http_needs_no_ca_certificates() {
    let (url, _) = start_server(vec![build_response("200 OK", "response body")]);
    let project = create_project(&url, "");
    let mut runner = project.build_runner("");
    runner
        .env("SSL_CERT_FILE", project.write("empty.pem", ""))
        .env("SSL_CERT_DIR", project.get_path("absent"));
    assert!(runner.status().unwrap().success());
    assert_eq!(project.read_log("a", 1, flow_files::Stream::Stdout), "response body");
}
