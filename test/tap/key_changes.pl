# A source's primary key changes, or cannot serve. No two rows are ever merged.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my %JOBS = (
    mirror => [],
    upsert => [ mode => 'upsert', cursor => 'm', lookback => 0 ],
    append => [ mode => 'append' ],
    history => [ mode => 'history' ],
);
my @MODES = sort keys %JOBS;

sub key_of {
    my ( $rig, $table ) = @_;
    return $rig->sql(
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = '$table'::regclass AND contype = 'p'"
    );
}

sub rekey {
    my ( $rig, $table, $key ) = @_;
    return $rig->source->sql( "ALTER TABLE $table DROP "
          . ( $rig->source->is_mysql ? 'PRIMARY KEY' : "CONSTRAINT ${table}_pkey" )
          . ( $key ? ", ADD PRIMARY KEY ($key)" : q{} ) );
}

sub wider_and_narrower {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE t (id int PRIMARY KEY, v text, m int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)}
    );
    $rig->job( "t_$_", source => 'src.t', @{ $JOBS{$_} } ) for @MODES;
    $rig->job( 't_fail', source => 'src.t', on_schema_change => 'fail' );
    $rig->sql('SELECT sync_run(job) FROM sync_jobs');
    $source->sql('ALTER TABLE t ADD store int NOT NULL DEFAULT 7');
    rekey( $rig, 't', 'id, store' );
    $source->sql(q{INSERT INTO t VALUES (1, 'other', 3, 5)});

    for my $mode (@MODES) {
        $rig->run("t_$mode");
        $rig->is(
            $rig->rows( "t_$mode", 'id, store, v' ),
            '1|5|other 1|7|a 2|7|b',
            "$mode: a known id in another store is another row"
        );
        $rig->is(
            key_of( $rig, "t_$mode" ),
            'PRIMARY KEY (id, store' . ( $mode eq 'history' ? ', fromtimestamp)' : ')' ),
            "$mode: the index follows"
        );
    }
    $rig->is(
        $rig->rows( q{sync_schema_changes WHERE job = 't_upsert'}, 'change, name' ),
        'added|store key|id, store',
        'it is listed'
    );
    $rig->run_fails( 't_fail', ['the key is now (id, store)'], 'fail fails' );

    $source->sql('DELETE FROM t WHERE store = 7 AND id = 1');
    rekey( $rig, 't', 'id' );
    $rig->is(
        $rig->run('t_mirror') . key_of( $rig, 't_mirror' ),
        '+0 ~0 -1PRIMARY KEY (id)',
        'a mirror follows a narrower key'
    );
    $rig->run_fails(
        't_upsert',
        [ 'would merge rows', '(id)=(1)', q{key => 'id, store'} ],
        'a job that keeps rows does not merge them'
    );
    $rig->alter( 't_upsert', key => 'id, store' );
    $rig->is( $rig->run('t_upsert'), '+0 ~0 -0', 'and goes on as the hint says' );
    return;
}

sub kept_rows_and_lost_keys {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE k (id int PRIMARY KEY, m int); INSERT INTO k VALUES (1, 1), (2, 2)});
    $rig->job( "k_$_", source => 'src.k', @{ $JOBS{$_} } ) for @MODES;
    $rig->sql(
        q{CREATE PUBLICATION everything FOR ALL TABLES; SELECT sync_run(job) FROM sync_jobs WHERE job LIKE 'k%'}
    );
    $source->sql('DELETE FROM k WHERE id = 1; ALTER TABLE k ADD store int NOT NULL DEFAULT 7');
    rekey( $rig, 'k', 'store, id' );
    for my $change ( 'SELECT 1', 'UPDATE k SET m = 3' ) {
        $source->sql($change);
        $rig->run("k_$_") for @MODES;
    }
    $rig->is( $rig->rows('k_upsert'),
        '1|1| 2|3|7', 'a kept row stays, with no value in the new column of the key' );
    $rig->is(
        $rig->rows( 'k_history', 'id, m, store, totimestamp IS NULL' ),
        '1|1||f 2|2|7|f 2|3|7|t',
        'as does its history'
    );

    rekey( $rig, 'k' );
    $source->sql('INSERT INTO k SELECT * FROM k');
    $rig->is( $rig->run('k_mirror'), '+1 ~0 -0', 'a mirror goes on without a key' );
    $rig->run_fails(
        'k_append',
        [ 'several rows with key', 'dropped that key' ],
        'other modes fail on a repeat'
    );
    $rig->run_fails( 'k_upsert', ['no longer has the key'], 'and under a cursor at once' );
    $rig->job( 'keyless', source => 'src.k' );
    $rig->run('keyless');
    $source->sql('DELETE FROM k');
    $rig->is( $rig->run($_), '+0 ~0 -2', "$_ can delete under a publication" )
      for qw(k_mirror keyless);
    $rig->sql('DROP PUBLICATION everything');
    return;
}

sub key_of_the_user {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE mine (id int PRIMARY KEY); INSERT INTO mine VALUES (1)');
    $rig->job('mine');
    $rig->run('mine');
    $rig->sql(
        q{SELECT sync_drop_job('mine'); DROP TABLE mine; CREATE TABLE mine (n serial PRIMARY KEY, id int)}
    );
    $rig->job('mine');
    $rig->run('mine');
    $rig->alter( 'mine', key => 'none' );
    $rig->run('mine');
    return $rig->is(
        key_of( $rig, 'mine' ),
        'PRIMARY KEY (n)',
        q{a primary key of the user's stays, under the name of a table of ours too}
    );
}

# Each error must have the key, the cause, and a way forward that works.
sub mends {
    my ( $rig, $table, $parts, %way_forward ) = @_;
    $rig->job($table);
    $rig->run_fails( $table, $parts, "$table: the error says what is wrong" );
    $rig->alter( $table, %way_forward );
    $rig->run($table);
    return $rig->is(
        $rig->rows( $table, 'count(*)' ),
        $rig->source->sql("SELECT count(*) FROM $table"),
        "$table: and its hint works"
    );
}

sub keys_that_cannot_serve {
    my ($rig) = @_;
    my $source = $rig->source;
    return if $source->is_sqlserver;    # its keys have 1,700 bytes at most, and no zero dates
    if ( $source->is_mysql ) {
        $source->sql(
            q{CREATE TABLE zero (id int, day date, PRIMARY KEY (id, day)); INSERT INTO zero VALUES (1, '0000-00-00')}
        );
        mends(
            $rig, 'zero',
            [ 'key (id, day)=(1, null)', 'zero or partial date', q{key => 'none'} ],
            key => 'none'
        );
        srand 1;
        my $key = join q{}, map { chr( ord('a') + rand 26 ) } 1 .. 3000;
        $source->sql(
            "CREATE TABLE long_key (k varchar(3000) CHARACTER SET latin1 PRIMARY KEY); INSERT INTO long_key VALUES ('$key')"
        );
        return mends(
            $rig, 'long_key',
            [ '54000', '(k)=(' . substr( $key, 0, 20 ), q{key => 'none'} ],
            key => 'none'
        );
    }
    $source->sql(
        'CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent); INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)'
    );
    mends( $rig, 'parent', [ 'key (id)=(1)', 'inheritance', q{key => 'none'} ], key => 'none' );
    my $columns = join q{, }, map { "repeat('x', 22) AS c$_" } 1 .. 450;
    $source->sql("CREATE VIEW wide AS SELECT 7 AS id, $columns");
    $rig->job( 'wide', key => 'id' );
    $rig->run_fails(
        'wide',
        [ '54000', 'key (id)=(7)', 'except_columns' ],
        'a row of many short strings is named'
    );
    $rig->alter( 'wide', except_columns => join q{,}, map { "c$_" } 1 .. 200 );
    return $rig->is( $rig->run('wide'), '+1 ~0 -0', 'and fits with fewer' );
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig)
          for \&wider_and_narrower, \&kept_rows_and_lost_keys, \&key_of_the_user,
          \&keys_that_cannot_serve;
    }
);
done_testing();
