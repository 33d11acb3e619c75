CREATE ROLE reader LOGIN REPLICATION PASSWORD 'secret' IN ROLE pg_read_all_data;

-- Eight mixed columns, about 130 bytes a row.
CREATE PROCEDURE make_narrow(name text, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TABLE %1$I AS
        SELECT n AS id, (n * 7919 %% 100000)::int AS customer, (n %% 100000 / 100.0)::numeric(12,2) AS amount,
            (ARRAY['new', 'paid', 'shipped'])[n %% 3 + 1]::varchar(20) AS status,
            md5(n::text) || ' note' AS note, n / 7.0::float8 AS score, date '2020-01-01' + (n %% 2000)::int AS day,
            timestamp '2020-01-01' + n * interval '1 second' AS changed
        FROM generate_series(1, %2$s::bigint) n;
        ALTER TABLE %1$I ADD PRIMARY KEY (id)$sql$, name, count);
END $$;

-- Thirty columns and a uuid key. One row in a hundred has a value of 32 kB.
CREATE PROCEDURE make_wide(name text, count bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TABLE %1$I AS
        SELECT md5(n::text)::uuid AS id, n::int AS customer, %3$s,
            CASE WHEN n %% 100 = 0 THEN (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 1000) i) END AS note
        FROM generate_series(1, %2$s::bigint) n;
        ALTER TABLE %1$I ADD PRIMARY KEY (id)$sql$, name, count,
        (SELECT string_agg(format($c$n + %1$s AS i%1$s, left(md5(n || '-%1$s'), 16) AS t%1$s,
                                     timestamptz '2020-01-01' + n * interval '%1$s s' AS d%1$s$c$, i), ', ')
         FROM generate_series(1, 9) i));
END $$;
