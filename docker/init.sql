CREATE TABLE orders (id integer PRIMARY KEY, item text, price numeric(8,2));
INSERT INTO orders VALUES (1, 'kettle', 24.90), (2, 'teapot', 18.00);

\getenv password PAWL_PASSWORD
CREATE ROLE pawl LOGIN PASSWORD :'password';
CREATE DATABASE warehouse OWNER pawl;
