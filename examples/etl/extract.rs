//! Reads the sources. These tasks have no dependencies, so they run in parallel.

use std::path::Path;

use anyhow::{Context as _, Result};
use flow_runtime::{Context, Params, TaskError, task};
use serde::{Deserialize, Serialize};

use crate::Directories;
use crate::table::{normalize_date, parse_table, parse_whole_number};

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub order_id: String,
    pub day: String,
    pub sku: String,
    pub quantity: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Product {
    pub sku: String,
    pub category: String,
    pub price_cents: u64,
}

async fn read_csv<T>(path: &Path, ctx: &Context, parse: fn(&[u8]) -> Result<Vec<T>>) -> Result<Vec<T>> {
    // The path depends on the params, so it is recorded here and not listed in `reads`.
    ctx.record_read(path);
    let bytes = tokio::fs::read(path).await.with_context(|| format!("cannot read {}", path.display()))?;
    // A missing file is retried, since it may still arrive. A parse error is fatal.
    parse(&bytes).map_err(TaskError::fatal).with_context(|| format!("cannot parse {}", path.display()))
}

fn parse_orders(bytes: &[u8]) -> Result<Vec<Order>> {
    parse_table(bytes, ["order_id", "day", "sku", "quantity"], |[order_id, day, sku, quantity]| {
        let day = normalize_date(day)?;
        Ok(Order { order_id: order_id.into(), day, sku: sku.into(), quantity: parse_whole_number(quantity)? })
    })
}

fn parse_products(bytes: &[u8]) -> Result<Vec<Product>> {
    parse_table(bytes, ["sku", "category", "price_cents"], |[sku, category, price_cents]| {
        Ok(Product {
            sku: sku.into(),
            category: category.into(),
            price_cents: parse_whole_number(price_cents)?,
        })
    })
}

#[task(cache, retries = 2, retry_delay = "100ms", timeout = "1m", tag = "extract")]
pub async fn eu(directories: Params<Directories>, ctx: &Context) -> Result<Vec<Order>> {
    read_csv(&directories.input.join("orders_eu.csv"), ctx, parse_orders).await
}

#[task(cache, retries = 2, retry_delay = "100ms", timeout = "1m", tag = "extract")]
pub async fn us(directories: Params<Directories>, ctx: &Context) -> Result<Vec<Order>> {
    read_csv(&directories.input.join("orders_us.csv"), ctx, parse_orders).await
}

#[task(cache, retries = 2, retry_delay = "100ms", timeout = "1m", tag = "extract")]
pub async fn asia(directories: Params<Directories>, ctx: &Context) -> Result<Vec<Order>> {
    read_csv(&directories.input.join("orders_asia.csv"), ctx, parse_orders).await
}

#[task(cache, priority = 100, tag = "extract")]
pub async fn products(directories: Params<Directories>, ctx: &Context) -> Result<Vec<Product>> {
    read_csv(&directories.input.join("products.csv"), ctx, parse_products).await
}
