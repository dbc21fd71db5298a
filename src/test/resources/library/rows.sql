WITH opened AS (
  INSERT INTO branch (code, manager, site, area)
  SELECT 'b' || n, n, ST_Point(n, 50.5, 4326), 'POINT(1 2)' FROM generate_series(1, 3) n)
INSERT INTO clerk (branch, mail, aliases) SELECT n, 'Clerk' || n || '@example.com', '{"A \"b\""}' FROM generate_series(1, 3) n;
INSERT INTO subject SELECT n, nullif(n + 1, 301), ('all.s' || n)::ltree FROM generate_series(1, 300) n;
INSERT INTO book (subject, title, printed, binding, price, words, notes, closed, meaning, gist, terms, ratings)
SELECT n, 'Volume ' || n, 1900 + n, 'cloth', n / 4.0, setweight(to_tsvector('simple', 'it''s volume ' || n), 'A'), 'a=>1, "b c"=>NULL',
  '{[1,3), [7,9)}', ARRAY[n, 0.1, -3e-9]::vector, '[0.1,2]', '{1:0.1,4:2}/5', array_fill(0.5::real, ARRAY[CASE n WHEN 1 THEN 2000 ELSE 1 END])
FROM generate_series(1, 200) n;
INSERT INTO loan (book, day, span) SELECT 1 + n % 200, date '2024-01-01' + n, '1 mon 2 days' FROM generate_series(1, 700) n;
INSERT INTO loan_rule VALUES ('short', 7);
INSERT INTO visit SELECT 1 + n % 2, 'front', '{"a":  1}' FROM generate_series(1, 50) n;
INSERT INTO stock VALUES (1, 1, 2), (1, 2, 0);
INSERT INTO "Back Office"."Lost, Found" VALUES (NULL, 'glove'), (NULL, 'glove'), ('t1', 'hat');
SELECT nextval('receipt_numbers') FROM generate_series(1, 41);
