//! An embedded SQL database for transactions and analytics.
