use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;
use std::time::Duration;

use flow_runtime::TaskStatus;
use serde_json::json;

use crate::support::*;

/// Sends each response in turn, and returns the requests. An empty `head` closes the connection.
pub fn start_server(responses: &[(&str, &str)]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let responses: Vec<_> =
        responses.iter().map(|&(head, body)| (head.to_owned(), body.to_owned())).collect();
    let respond = move |(head, body): (String, String)| {
        let mut client = BufReader::new(listener.accept().unwrap().0);
        let mut request = String::new();
        while client.read_line(&mut request).unwrap() > 2 {}
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        client.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
        if !head.is_empty() {
            write!(client.get_mut(), "HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
        request
    };
    (url, std::thread::spawn(|| responses.into_iter().map(respond).collect()))
}

fn create_project(url: &str, options: &str) -> Project {
    let task = format!(r#"{{id: a, type: http, command: "{url}", retries: 5, retry_delay: 1ms, {options}}}"#);
    Project::new(&format!("params: {{name: 'a&b/c \"d', count: 2}}\ntasks: [{task}]"))
}

#[tokio::test]
async fn values_are_escaped_and_a_json_response_is_the_output() {
    let (url, server) =
        start_server(&[("200 OK\r\ncontent-type: application/json; charset=utf-8", r#"{"id": 5}"#)]);
    let extras = r#"extras: {method: put, headers: {X-N: "${{ params.count }}"}, body: {n: "${{ params.count }}", s: "<${{ params.name }}>"}}"#;
    let report = create_project(&(url + "/x?q=${{ params.name }}"), extras).run().await;
    assert_eq!(get_output(&report, "a"), json!({"id": 5}));
    let request = server.join().unwrap().remove(0);
    for part in ["PUT /x?q=a%26b%2Fc%20%22d ", "x-n: 2", "application/json", r#"{"n":2,"s":"<a&b/c \"d>"}"#] {
        assert_contains(&request, part);
    }
}

#[tokio::test]
async fn transient_errors_are_retried_after_the_retry_after_delay() {
    let (url, _) = start_server(&[
        ("429 Slow\r\nretry-after: 1", ""),
        ("503 No", ""),
        ("408 Late", ""),
        ("", ""),
        ("200 OK", "hi"),
    ]);
    let report = create_project(&url, "").run().await;
    let task = report.task_by_id("a").unwrap();
    assert_eq!((get_output(&report, "a"), task.attempts), (json!("hi"), 5));
    let starts: Vec<_> =
        task.status_history.iter().filter(|change| change.status == TaskStatus::Running).collect();
    assert!(starts[1].at >= starts[0].at + Duration::from_secs(1));
}

#[tokio::test]
async fn a_response_is_decoded_with_its_charset() {
    for (kind, body, expected) in [
        ("text/plain; charset=UTF-16LE", "pe", "数"),
        ("text/plain", "数", "数"),
        ("application/problem+json; charset=ISO-8859-1", "\u{feff}\"数\"", "数"),
    ] {
        let (url, _) = start_server(&[(&format!("200 OK\r\ncontent-type: {kind}"), body)]);
        assert_eq!(get_output(&create_project(&url, "").run().await, "a"), expected);
    }
}

#[tokio::test]
async fn other_client_errors_are_fatal() {
    let (url, _) = start_server(&[("404 Not Found", "no such order")]);
    let report = create_project(&url, "").run().await;
    assert_contains(&get_error(&report, "a"), "404 Not Found: no such order");
    assert_eq!(report.task_by_id("a").unwrap().attempts, 1);
}

#[tokio::test]
async fn a_secret_does_not_follow_a_redirect_to_another_origin() {
    let (other, _) = start_server(&[("200 OK", "")]);
    let (url, _) = start_server(&[(&format!("302 Found\r\nlocation: {other}"), "")]);
    let report = create_project(&url, r#"extras: {headers: {X-Key: "${{ secrets.PATH }}"}}"#).run().await;
    assert_contains(&get_error(&report, "a"), "another origin");
}

#[tokio::test]
async fn a_secret_from_an_output_does_not_follow_a_redirect_to_another_origin() {
    let (other, _) = start_server(&[("200 OK", "")]);
    let (url, _) = start_server(&[(&format!("302 Found\r\nlocation: {other}"), "")]);
    let extras = r#"extras: {headers: {X-Key: "${{ key.output }}"}}"#;
    let project = Project::from_tasks(&[
        "id: key, command: [printenv, PATH], output: text, secrets: [PATH]",
        &format!(r#"id: a, type: http, command: "{url}", depends_on: [key], {extras}"#),
    ]);
    assert_contains(&get_error(&project.run().await, "a"), "another origin");
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let report =
        create_project(&format!("http://{}", listener.local_addr().unwrap()), "deadline: 0.1").run().await;
    assert_eq!(get_label(&report, "a"), "timed out");
}

#[tokio::test]
async fn a_body_is_encoded_for_its_content_type() {
    for (subtype, body, expected) in [
        ("x-www-form-urlencoded", "{n: 1.50, s: 'NAME'}", "n=1.50&s=a%26b%2Fc%20%22d"),
        ("x-www-form-urlencoded", "'n=1&s=NAME'", "n=1&s=a%26b%2Fc%20%22d"),
        (
            "json",
            r#"'{"\"": "NAME", "p": ${{ params }}}'"#,
            r#"{"\"": "a&b/c \"d", "p": {"count":2,"name":"a&b/c \"d"}}"#,
        ),
        ("octet-stream", "'<NAME>'", "<a&b/c \"d>"),
    ] {
        let (url, server) = start_server(&[("200 OK", "")]);
        let body = body.replace("NAME", "${{ params.name }}");
        let extras = format!("extras: {{headers: {{Content-Type: application/{subtype}}}, body: {body}}}");
        assert_eq!(get_error(&create_project(&url, &extras).run().await, "a"), "");
        assert_eq!(server.join().unwrap()[0].split_once("\r\n\r\n").unwrap().1, expected);
    }
}

#[tokio::test]
async fn an_empty_value_cannot_be_a_path_segment() {
    let (url, server) = start_server(&[("200 OK", "")]);
    let run_path =
        async |path: &str| create_project(&(url.clone() + &path.replace('E', "${{ '' }}")), "").run().await;
    for path in ["/days/E", "/days/E/rows", "/days/E?all"] {
        assert_contains(&get_error(&run_path(path).await, "a"), "an empty segment");
    }
    assert_eq!(get_error(&run_path("/Edays/xE?q=/E").await, "a"), "");
    assert_contains(&server.join().unwrap()[0], "GET /days/x?q=/ ");
}
