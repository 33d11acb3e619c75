# The shape of a target: naming, rename, transform, synced_at, indexes, comments and statistics.

use strict;
use warnings FATAL => 'all';

use Digest::MD5 qw(md5_hex);
use Rig qw(each_reader);
use Test::More;

my %SHAPING = (
    naming => 'snake_case',
    rename => '{"orderid": "id"}',
    transform => '{"Email": "md5(Email)", "paid": "paid <> 0"}',
    synced_at => '_synced_at',
);
my %MODES = (
    mirror => [],
    marking => [ on_delete => 'mark' ],
    keyless => [ key => 'none' ],
    full => [ mode => 'full' ],
    append => [ mode => 'append' ],
    upsert => [ mode => 'upsert', cursor => 'Line No', lookback => 0 ],
    history => [ mode => 'history' ],
);
my ( $ANN, $BOB, $CY ) = map { md5_hex("$_\@x") } qw(ann bob cy);

sub create_orders {
    my ( $rig, $name ) = @_;
    return $rig->source->sql( <<~"SQL" );
        CREATE TABLE $name ("OrderID" int PRIMARY KEY, "Line No" int, "Email" varchar(20), paid int);
        INSERT INTO $name VALUES (1, 1, 'ann\@x', 0), (2, 2, 'bob\@x', 1), (3, 3, NULL, NULL);
        SQL
}

sub in_every_mode {
    my ($rig) = @_;
    create_orders( $rig, 'orders' );
    my @modes = sort keys %MODES;
    $rig->job( "o_$_", source => 'src.orders', %SHAPING, @{ $MODES{$_} } ) for @modes;
    $rig->run("o_$_") for @modes;
    $rig->is(
        $rig->columns('o_mirror'),
        'id integer, line_no integer, email text, paid boolean, _synced_at timestamp with time zone',
        'names and types follow the options'
    );
    $rig->is(
        $rig->rows( "o_$_", 'id, email, paid, _synced_at IS NOT NULL' ),
        "1|$ANN|f|t 2|$BOB|t|t 3|||t",
        "$_ loads transformed values"
    ) for @modes;

    my $before = $rig->sql('SELECT clock_timestamp()');
    $rig->source->sql(
        q{UPDATE orders SET "Email" = 'cy@x', "Line No" = 4 WHERE "OrderID" = 1; DELETE FROM orders WHERE "OrderID" = 2; INSERT INTO orders VALUES (5, 5, NULL, 7)}
    );
    $rig->is(
        $rig->rows(q{sync_diff('o_mirror')}),
        '{"id": 1}|different|{line_no,email} {"id": 2}|extra| {"id": 5}|missing|',
        'sync_diff compares transformed values'
    );
    my %stamped = (
        mirror => '1 5',
        marking => '1 2 5',
        keyless => '1 5',
        full => '1 3 5',
        append => '5',
        upsert => '1 5',
        history => '1 1 2 5'
    );

    for my $mode (@modes) {
        $rig->run("o_$mode");
        $rig->is( $rig->rows( "o_$mode WHERE _synced_at > '$before'", 'id' ),
            $stamped{$mode}, "$mode stamps the rows that it writes, and no others" );
    }
    $rig->is( $rig->run('o_mirror'), '+0 ~0 -0', 'then nothing is left to do' );
    return if $rig->reader ne 'copy';
    $rig->job( 'plain', source => 'src.orders' );
    $rig->run('plain');
    $rig->source->sql(q{UPDATE orders SET paid = 0 WHERE "OrderID" = 5});
    $rig->run($_) for qw(plain o_mirror);
    $rig->is(
        $rig->last_run( 'o_mirror', 'bytes_read, strategy' ),
        $rig->last_run( 'plain', 'bytes_read, strategy' ),
        'a re-sync reads as it would without the options'
    );
    return;
}

sub altered_in_place {
    my ($rig) = @_;
    create_orders( $rig, 'late' );
    my @modes = qw(append history marking mirror upsert);
    $rig->job( "l_$_", source => 'src.late', @{ $MODES{$_} } ) for @modes;
    $rig->sql(qq{SELECT sync_run('l_$_'); CREATE VIEW v_$_ AS SELECT "OrderID", "Email" FROM l_$_})
      for @modes;
    $rig->source->sql('DELETE FROM late WHERE "OrderID" = 2');
    $rig->run("l_$_") for @modes;
    $rig->alter( "l_$_", %SHAPING, transform => '{"Email": "md5(Email)"}' ) for @modes;
    $rig->is( $rig->rows(q{sync_diff('l_mirror')}),
        q{}, 'sync_diff sees the table as a run would prepare it' );

    for my $mode (@modes) {
        $rig->run("l_$mode");
        $rig->is(
            $rig->rows("v_$mode"),
            "1|$ANN " . ( $mode eq 'mirror' ? q{} : "2|$BOB " ) . '3|',
            "$mode: no raw value stays, in kept rows either"
        );
        $rig->is( $rig->rows( "l_$mode WHERE _synced_at IS NULL", 'id, line_no' ),
            q{}, "$mode: columns are renamed, and all rows stamped" );
    }
    $rig->is(
        $rig->rows(
            q{pg_stats s WHERE tablename LIKE 'l\_%' AND s::text LIKE '%@x%'}, 'tablename'
        ),
        q{},
        'nor in the statistics'
    );

    $rig->sql('DROP VIEW v_upsert');
    $rig->alter(
        'l_upsert',
        transform => $SHAPING{transform},
        rename => '{"OrderID": "line_no", "Line No": "id"}',
        synced_at => 'at'
    );
    $rig->run('l_upsert');
    $rig->is(
        $rig->columns('l_upsert'),
        'line_no integer, id integer, email text, paid boolean, at timestamp with time zone',
        'two columns swap names, and a transform changes a type'
    );
    $rig->is(
        $rig->rows( 'l_upsert', 'email, paid' ),
        join( q{ }, sort "$ANN|f", "$BOB|t", q{|} ),
        'no value is transformed twice'
    );
    $rig->alter( 'l_upsert', reset => 'transform' );
    $rig->run('l_upsert');
    $rig->is( $rig->rows( 'l_upsert WHERE id = 1', 'email, paid' ),
        'ann@x|0', 'without it, the columns are filled again' );
    return;
}

sub refusals {
    my ($rig) = @_;
    my @cases = (
        [ transform => '{"Email": "md5("}', '42601', 'invalid transform for column "Email"' ],
        [ transform => '{"Email": "1; DROP TABLE t"}', '42601', 'invalid transform' ],
        [ transform => '{"Email": "1 FROM pg_class"}', '42601', 'not one expression' ],
        [ transform => '{"Email": "(SELECT 1)"}', '0A000', 'subquery' ],
        [ transform => '{"Email": "random()"}', '22023', 'not immutable' ],
        [ transform => '{"Email": "md5(mail)"}', '42703', 'mail' ],
        [ transform => '{"mail": "1"}', '42703', 'which transform names' ],
        [ transform => '{"OrderID": "OrderID + 1"}', '22023', 'is in the key' ],
        [ transform => '{"Email": 5}', '22023', 'object of texts' ],
        [ rename => '{"mail": "m"}', '42703', 'which rename names' ],
        [ rename => '{"Email": "paid"}', '42701', 'would both be named "paid"' ],
        [ synced_at => 'PAID', '42701', 'already has one' ],
        [ naming => 'camel', '22023', 'snake_case' ],
    );
    $rig->fails(
        $rig->job_sql( 'bad', source => 'src.orders', @{$_}[ 0, 1 ] ),
        [ @{$_}[ 2, 3 ], 'HINT' ],
        "$_->[0] $_->[1] is refused"
    ) for @cases;

    $rig->job( 'failing', source => 'src.orders', transform => '{"Email": "Email::int"}' );
    $rig->run_fails(
        'failing',
        ['column "Email", key (OrderID)=(1)'],
        'a transform that fails names the row'
    );
    unlike( $rig->messages . $rig->last_run( 'failing', 'error' ), qr/cy@/x, 'but not the value' );

    my $filter = $rig->source->is_mysql ? '`Email` <> 0' : 'CAST("Email" AS int) <> 0';
    $rig->job( 'filtered', source => 'src.orders', transform => '{"Email": "md5(Email)"}', filter => $filter );
    $rig->run_fails( 'filtered', ['withheld'], q{the source's own error about a value is withheld} );
    unlike( $rig->messages . $rig->last_run( 'filtered', 'error' ), qr/cy@/x, 'in the log too' );
    return;
}

sub indexes_and_comments {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE item (id int PRIMARY KEY, "Code" varchar(9) UNIQUE, a int, b int, secret int);'
          . 'CREATE INDEX ab ON item (a, b); CREATE INDEX of_secret ON item (secret); INSERT INTO item VALUES (1, NULL, 1, 1, 1);'
          . (
            $source->choose(
                mysql => q{ALTER TABLE item COMMENT 'For sale', MODIFY a int COMMENT 'It''s a'},
                postgres => q{COMMENT ON TABLE item IS 'For sale'; COMMENT ON COLUMN item.a IS 'It''s a'},
                sqlserver => q{EXEC sp_addextendedproperty 'MS_Description', 'For sale', 'SCHEMA', 'dbo', 'TABLE', 'item';}
                  . q{EXEC sp_addextendedproperty 'MS_Description', 'It''s a', 'SCHEMA', 'dbo', 'TABLE', 'item', 'COLUMN', 'a'}
            )
          )
    );
    $rig->job( 'item', indexes => ' All', naming => 'lower', except_columns => 'secret' );
    my $indexes = sub {
        $rig->run('item');
        return $rig->rows( q{pg_indexes WHERE tablename = 'item'},
            q{regexp_replace(indexdef, 'CREATE |INDEX.*USING btree ', '', 'g')} );
    };
    $rig->is(
        $indexes->(),
        '(a, b) (code) UNIQUE (id)',
        'plain indexes are kept, and none is unique'
    );
    $rig->is(
        $rig->sql(
            q{SELECT obj_description(oid), col_description(oid, 3), (SELECT count(*) FROM pg_stats WHERE tablename = relname) FROM pg_class WHERE oid = 'item'::regclass}
        ),
        q{For sale|It's a|4},
        'a new table has comments and statistics'
    );
    $rig->sql('DROP INDEX item_code_idx');
    $source->sql(
        'ALTER TABLE item RENAME COLUMN "Code" TO sku; CREATE INDEX of_b ON item (b); DROP INDEX ab'
          . ( $source->is_postgres ? q{} : ' ON item' ) );
    $rig->is(
        $indexes->(),
        '(b) UNIQUE (id)',
        'they follow the source, and one that the user dropped stays so'
    );
    $rig->sql('CREATE INDEX mine ON item (a)');
    $rig->alter( 'item', reset => 'indexes' );
    $rig->is( $indexes->(), '(a) UNIQUE (id)', q{without the option ours go, and the user's stay} );
    return;
}

# MySQL's indexes take longer values than a B-tree does here.
sub long_index_entries {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( 'CREATE TABLE roomy (id int PRIMARY KEY, b varbinary(3000), s varchar(9) CHARACTER SET latin1,'
          . ' u binary(16), KEY (b), KEY (s), KEY (u, id))' );
    $rig->job( 'roomy', indexes => 'all' );
    $rig->run('roomy');
    my $noise = join q{}, map { md5_hex($_) } 1 .. 93;
    $source->sql( 'ALTER TABLE roomy MODIFY s varchar(3000) CHARACTER SET latin1;'
          . "INSERT INTO roomy VALUES (1, '$noise', '$noise', NULL)" );
    $rig->is( $rig->run('roomy'), '+1 ~0 -0', 'long bytes, and a widened column, fail no index' );
    return $rig->is(
        $rig->rows( q{pg_indexes WHERE tablename = 'roomy'}, q{regexp_replace(indexdef, '.*USING ', '')} ),
        'btree (id) btree (u, id) hash (b) hash (s)',
        'since only theirs are hashed'
    );
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig) for \&in_every_mode, \&altered_in_place, \&refusals, \&indexes_and_comments;
        long_index_entries($rig) if $rig->source->is_mysql;
    }
);
done_testing();
