use std::fs;

use flow_runtime::{Reason, RunError, RunReport, TaskStatus};
use tempfile::TempDir;

use super::*;

const HEADER: &str = "order_id,day,sku,quantity\n";

/// Runs on two products and the given regions' orders.
async fn run_sales(regions: &[(&str, &str)]) -> (Result<RunReport, RunError>, TempDir) {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("products.csv"), "sku,category,price_cents\nA,tools,250\nB,toys,100\n")
        .unwrap();
    for (region, rows) in regions {
        fs::write(directory.path().join(format!("orders_{region}.csv")), format!("{HEADER}{rows}")).unwrap();
    }
    (rerun_sales(&directory).await, directory)
}

async fn rerun_sales(directory: &TempDir) -> Result<RunReport, RunError> {
    create_run(Directories { input: directory.path().into(), output: directory.path().into() }).unwrap().await
}

/// Runs the flow, and returns the tasks and items that completed without a cache hit.
async fn list_executed_tasks(directory: &TempDir) -> String {
    let report = rerun_sales(directory).await.unwrap();
    let record = Store::open(directory.path().join(".flow")).unwrap().run(report.run_id()).unwrap();
    let mut names = Vec::new();
    for task in &record.tasks {
        if task.status == TaskStatus::Completed && !task.cached && task.items.is_empty() {
            names.push(task.task_id.clone());
        }
        let items = task.items.iter().filter(|item| !item.cached);
        names.extend(items.map(|item| format!("{}[{}]", task.task_id, item.item.unwrap())));
    }
    names.join(" ")
}

#[tokio::test]
async fn a_rerun_executes_only_the_tasks_that_an_edit_affects() {
    let (result, directory) =
        run_sales(&[("eu", "1,2027-01-02,A,2\n"), ("us", "2,2027-01-01,B,3\n"), ("asia", "")]).await;
    result.unwrap();
    let write_file = |name, content: &str| fs::write(directory.path().join(name), content).unwrap();
    let read_revenue = || fs::read_to_string(directory.path().join("revenue.csv")).unwrap();
    assert_eq!(list_executed_tasks(&directory).await, "outcome");

    write_file("orders_eu.csv", "Order ID;Day;SKU;Quantity\r\n1;02.01.2027;A;2,0\r\n");
    assert_eq!(list_executed_tasks(&directory).await, "eu outcome", "the parsed orders are unchanged");

    write_file("orders_eu.csv", &format!("{HEADER}1,2027-01-02,A,4\n"));
    assert_eq!(list_executed_tasks(&directory).await, "eu orders validate days aggregate[1] write outcome");
    let expected = "day,category,orders,revenue_cents\n2027-01-01,toys,1,300\n2027-01-02,tools,1,1000\n";
    assert_eq!(read_revenue(), expected);

    write_file("revenue.csv", "overwritten");
    assert_eq!(list_executed_tasks(&directory).await, "write outcome");
    assert_eq!(read_revenue(), expected);
}

#[tokio::test]
async fn two_spellings_of_a_category_are_a_problem() {
    let (_, directory) = run_sales(&[("eu", ""), ("us", ""), ("asia", "")]).await;
    fs::write(directory.path().join("products.csv"), "sku,category,price_cents\nA,toys,1\nB,Toys.,1\n")
        .unwrap();
    rerun_sales(&directory).await.unwrap_err();
    let problems = fs::read_to_string(directory.path().join("problems.txt")).unwrap();
    assert_eq!(problems, "product B has the category Toys., which is also spelt toys");
}

fn parse_rows(bytes: &[u8]) -> Result<Vec<(String, u64)>, String> {
    let rows = table::parse_table(bytes, ["name", "price_cents"], |[name, price_cents]| {
        Ok((name.to_owned(), table::parse_whole_number(price_cents)?))
    });
    rows.map_err(|error| format!("{error:#}"))
}

#[test]
fn spreadsheet_exports_give_the_same_rows() {
    let utf16_text = "\u{feff}name\tprice_cents\r\nCafé\t1200\r\n";
    let utf16 = Vec::from_iter(utf16_text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [
        "\u{feff}name,price_cents\rCafé,1200.0\r".as_bytes(),
        "sep=;\r\n Price Cents ;NAME;\r\n;;\r\n1.200,00;Café;\r\n".as_bytes(),
        "Prices, January\n\nname,price_cents\n\"Café\",1 200".as_bytes(),
        b"name;price_cents\nCaf\xe9;1200,00\n",
        &utf16,
    ] {
        assert_eq!(parse_rows(bytes), Ok(vec![("Café".into(), 1200)]), "{}", bytes.escape_ascii());
    }
    for date in ["2027/1/31", "31.01.2027", "1/31/2027", "31/01/2027", "2027-01-31 00:00:00"] {
        assert_eq!(table::normalize_date(date).unwrap(), "2027-01-31");
    }
}

#[test]
fn ambiguous_and_invalid_tables_are_errors_that_name_the_cause() {
    for (text, expected) in [
        ("name;price_cents\r\n\r\nA;1.200\r\n", "line 3: `1.200` is ambiguous"),
        ("name;price_cents\nA;2,5\n", "line 2: `2,5` is not a whole number"),
        ("name;price_cents\nA;1 2\n", "line 2: `1 2` is not a whole number"),
        ("name,price_cents\n,1\n", "line 2: the column name is empty"),
        ("name,price_cents,Name\n", "the header has the column name more than once"),
        ("name,price\nA,1\n", "no row has the column names name, price_cents"),
    ] {
        let message = parse_rows(text.as_bytes()).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
    assert!(table::normalize_date("1/2/2027").unwrap_err().to_string().contains("ambiguous"));
}

#[tokio::test]
async fn sums_by_day_and_category_without_a_missing_region() {
    let (result, directory) =
        run_sales(&[("eu", "1,2027-01-02,A,2\n2,2027-01-01,B,3\n"), ("us", "3,2027-01-02,A,1\n")]).await;
    let report = result.unwrap();
    assert_eq!(report.task::<transform::orders>().unwrap().left_out, ["asia"]);
    assert_eq!(report.task::<extract::asia>().unwrap().attempts, 3);
    assert_eq!(
        fs::read_to_string(directory.path().join("revenue.csv")).unwrap(),
        "day,category,orders,revenue_cents\n2027-01-01,toys,1,300\n2027-01-02,tools,2,750\n"
    );
}

#[tokio::test]
async fn an_unknown_product_takes_the_other_branch() {
    let (result, directory) = run_sales(&[("eu", "1,2027-01-02,Z,2\n"), ("us", ""), ("asia", "")]).await;
    let report = result.unwrap_err().into_report().unwrap();
    assert_eq!(report.task::<load::write>().unwrap().reason, Some(Reason::Skipped));
    assert!(!directory.path().join("revenue.csv").exists());
    let problems = fs::read_to_string(directory.path().join("problems.txt")).unwrap();
    assert_eq!(problems, "order 1 is for the unknown product Z");
}

#[tokio::test]
async fn blank_rows_are_skipped_and_a_wrong_cell_count_names_the_line() {
    let (result, _directory) =
        run_sales(&[("eu", "  \n,,,\n1,2027-01-02,A,2\r\n"), ("us", ""), ("asia", "2,2027-01-02,A,1,5\n")])
            .await;
    let report = result.unwrap();
    assert_eq!(report.output::<transform::orders>().unwrap().len(), 1);
    let asia = report.task::<extract::asia>().unwrap();
    assert_eq!(asia.attempts, 1);
    assert!(format!("{:#}", asia.error.unwrap()).ends_with("line 2: expected 4 cells, found 5"));
}
