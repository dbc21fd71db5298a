-- A lending library, with most of what makes a real schema hard to replicate.
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE EXTENSION vector;
CREATE EXTENSION postgis;
CREATE SCHEMA "Back Office";
CREATE TYPE binding AS ENUM ('paper', 'cloth');
CREATE DOMAIN year AS integer CHECK (VALUE > 1400);
CREATE SEQUENCE receipt_numbers;

-- A branch and its manager need each other.
CREATE TABLE branch (
  id serial PRIMARY KEY, code char(4) NOT NULL UNIQUE, manager int NOT NULL,
  site geometry(Point, 4326), area geography
);
CREATE TABLE clerk (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, branch int NOT NULL REFERENCES branch,
  mail citext UNIQUE, aliases citext[], edits int NOT NULL DEFAULT 0
);
ALTER TABLE branch ADD FOREIGN KEY (manager) REFERENCES clerk;
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN NEW.edits = OLD.edits + 1; RETURN NEW; END';

CREATE TABLE subject (id int PRIMARY KEY, broader int REFERENCES subject, path ltree);
CREATE TABLE book (
  id bigserial PRIMARY KEY, subject int REFERENCES subject ON UPDATE CASCADE, title varchar(80), printed year,
  binding binding, price numeric(7, 2), words tsvector, notes hstore, closed int4multirange,
  meaning vector(3), gist halfvec(2), terms sparsevec(5), ratings real[], shelved int NOT NULL DEFAULT 0
);
ALTER TABLE book ALTER ratings SET STORAGE EXTERNAL;

CREATE TABLE loan (
  id bigserial, book bigint NOT NULL REFERENCES book ON DELETE CASCADE, day date NOT NULL, span interval,
  PRIMARY KEY (id, day)
) PARTITION BY RANGE (day);
CREATE TABLE loan_2024 PARTITION OF loan FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE loan_2025 PARTITION OF loan FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE TABLE loan_rule (name text PRIMARY KEY DEFERRABLE, days int);

-- These have no primary key.
CREATE TABLE visit (branch int REFERENCES branch, door text, detail json) PARTITION BY LIST (door);
CREATE TABLE visit_front PARTITION OF visit FOR VALUES IN ('front');
CREATE TABLE stock (book bigint NOT NULL, branch int NOT NULL, copies int, UNIQUE (book, branch));
CREATE TABLE "Back Office"."Lost, Found" ("Tag" text UNIQUE, "what is it" text);

CREATE UNLOGGED TABLE scratch (n int);
CREATE VIEW dear_book AS SELECT title FROM book WHERE price > 50;
