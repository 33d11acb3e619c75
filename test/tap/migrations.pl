# Renamed, replaced, retyped and dropped columns, and tables that are gone, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

my @BY_CURSOR = ( mode => 'upsert', cursor => 'm', lookback => 0 );

sub changes {
    my ( $rig, $job ) = @_;
    return $rig->rows( "sync_schema_changes WHERE job = '$job'", 'change, name, pending' );
}

sub health {
    my ( $rig, $job ) = @_;
    return $rig->sql("SELECT health FROM sync_status WHERE job = '$job'");
}

sub renames {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE sale (id int PRIMARY KEY, "TotalAmount" int, ssn text, mail text, m int); INSERT INTO sale VALUES (1, 10, 's', 'a', 1), (2, 20, 's', 'b', 2)}
    );
    $rig->job(
        'sale', @BY_CURSOR,
        except_columns => 'ssn',
        transform => '{"mail": "upper(mail)"}',
        filter => 'm > 0'
    );
    $rig->job( "sale_$_", source => 'src.sale', on_schema_change => $_ ) for qw(fail ignore);
    $rig->job( 'sale_history', source => 'src.sale', mode => 'history' );
    $rig->sql(
        'SELECT sync_run(job) FROM sync_jobs; CREATE VIEW revenue AS SELECT sum("TotalAmount") FROM sale'
    );
    $source->sql("ALTER TABLE sale RENAME COLUMN $_")
      for '"TotalAmount" TO total', 'id TO no', 'ssn TO tax_id', 'mail TO email', 'm TO n';
    $source->sql(
        q{UPDATE sale SET total = 21, n = 3 WHERE no = 2; INSERT INTO sale VALUES (3, 30, 's', 'c', 4)}
    );
    $rig->is( $rig->run('sale') . $rig->rows('revenue'),
        '+1 ~1 -061', 'a view on a renamed column stays right' );
    $rig->is( $rig->rows('sale'), '1|10|A|1 2|21|B|3 3|30|C|4',
        'and private columns stay private' );
    $rig->is(
        $rig->rows(
            q{sync_jobs WHERE job = 'sale'},
            q{key, cursor, except_columns, translate(transform::text || filter, '"`[]\', '')}
        ),
        'no|n|tax_id|{email: upper(email)}n > 0',
        'the options follow'
    );
    $rig->is(
        changes( $rig, 'sale' ) . health( $rig, 'sale' ),
        'renamed|email|f renamed|no|f renamed|n|f renamed|total|fok',
        'the renames are listed'
    );
    $rig->is( $rig->run('sale_history'), '+1 ~1 -0', 'a rename opens no version' );
    $rig->run_fails( 'sale_fail', [ 'the source has changed', 'evolve' ], 'fail fails' );
    $rig->run('sale_ignore');
    $rig->is(
        $rig->rows( 'sale_ignore', 'id, "TotalAmount"' ),
        '1|10 2|21 3|30',
        'and ignore goes on filling the old column'
    );

    $source->sql(q{ALTER TABLE sale DROP tax_id, ADD tax_no varchar(9) DEFAULT 's'});
    $rig->run_fails(
        'sale',
        ['which except_columns names'],
        'a private column that goes as another comes needs a look'
    );
    $source->sql('ALTER TABLE sale DROP tax_no');
    $rig->run('sale');
    $source->sql(q{ALTER TABLE sale ADD tax_id text});
    $rig->run('sale');
    $rig->is(
        $rig->columns('sale'),
        'no integer, total integer, email text, n integer',
        'one that is dropped and returns is still left out'
    );
    return;
}

sub replaced_values {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE price (id int PRIMARY KEY, price int, m int); INSERT INTO price VALUES (1, 1, 1), (2, 2, 2)'
    );
    $rig->job( 'price', @BY_CURSOR );
    $rig->job( 'price_history', source => 'src.price', @BY_CURSOR, mode => 'history' );
    my $after = sub {
        $source->sql(@_);
        $rig->run($_) for qw(price price_history);
        return $rig->rows( 'price', 'price' );
    };
    $after->('SELECT 1');
    $rig->is(
        $after->(
            $source->is_mysql
            ? 'ALTER TABLE price MODIFY price bigint; UPDATE price SET price = price * 100'
            : 'ALTER TABLE price ALTER price TYPE bigint USING price * 100'
        ),
        '100 200',
        'a retyped column is filled again under a cursor'
    );
    $rig->is( $rig->rows( 'price_history', 'price' ),
        '1 100 2 200', 'a history keeps the old values as versions' );
    $rig->is(
        $after->('ALTER TABLE price DROP price; ALTER TABLE price ADD price bigint DEFAULT 7'),
        '7 7', 'so is one that is dropped and added' );
    return if !$source->is_postgres;
    $rig->is( $after->('ALTER TABLE price ALTER price TYPE bigint USING price + id'),
        '8 9', 'or rewritten with the same type' );
    $after->('ALTER TABLE price ADD price2 real; UPDATE price SET price2 = id * 1.5');
    $rig->is( $after->('ALTER TABLE price DROP price; ALTER TABLE price RENAME price2 TO price'),
        '1.5 3', 'or replaced by a renamed one' );
    return;
}

sub types {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE kind (id int PRIMARY KEY, n int, s varchar(20), w int); INSERT INTO kind VALUES (1, 1, '1', 1), (2, 2, 'n/a', 2)}
    );
    $rig->job( "kind_$_", source => 'src.kind', mode => $_ ) for qw(mirror upsert);
    $rig->sql(
        q{SELECT sync_run('kind_mirror'), sync_run('kind_upsert'); CREATE VIEW on_kind AS SELECT w FROM kind_mirror}
    );
    $source->sql('DELETE FROM kind WHERE id = 2');
    $source->alter_type( 'kind', @{$_} )
      for [ n => 'text' ], [ s => 'int' . ( $source->is_mysql ? q{} : ' USING s::int' ) ],
      [ w => 'bigint' ];
    $rig->run("kind_$_") for qw(mirror upsert);
    $rig->is(
        $rig->columns('kind_upsert') . $rig->rows('kind_upsert'),
        'id integer, n text, s text, w bigint1|1|1|1 2|2|n/a|2',
        'a type follows unless a stored value would be lost'
    );
    $rig->is(
        $rig->columns('kind_mirror') . health( $rig, 'kind_mirror' ),
        'id integer, n text, s integer, w integerdrifted',
        'a widening under a view is put off'
    );
    $source->sql('UPDATE kind SET w = 5000000000');
    $rig->run_fails( 'kind_mirror', ['column "w", key (id)=(1)'], 'until a value does not fit' );
    $rig->sql('DROP VIEW on_kind');
    $rig->is(
        $rig->rows(q{sync_diff('kind_mirror')}),
        '{"id": 1}|different|{w}',
        'sync_diff takes a value that needs widening'
    );
    $rig->run('kind_mirror');
    $rig->is( $rig->rows( 'kind_mirror', 'w' ) . health( $rig, 'kind_mirror' ),
        '5000000000ok', 'without the view it is made' );

    $source->sql('ALTER TABLE kind ADD extra int DEFAULT 1');
    $rig->is(
        $rig->rows(q{sync_diff('kind_mirror')}),
        '{"id": 1}|different|{extra}',
        'and a new column'
    );
    return if !$source->is_postgres;
    $source->sql(
        q{CREATE TABLE zoned (id int PRIMARY KEY, at timestamp); INSERT INTO zoned VALUES (1, '2024-06-01 12:00'), (2, '2024-11-03 06:30'), (3, '2024-03-10 02:30')}
    );
    $rig->job( 'zoned', mode => 'upsert', time_zone => 'America/Chicago' );
    $rig->run('zoned');
    $source->sql('DELETE FROM zoned WHERE id = 3; ALTER TABLE zoned ALTER at TYPE timestamptz');
    $rig->run('zoned');
    $rig->is(
        $rig->rows( 'zoned', 'at' ),
        '2024-03-10 02:30:00+00 2024-06-01 12:00:00+00 2024-11-03 06:30:00+00',
        'timestamp becomes timestamptz, in skipped and repeated hours too'
    );
    return;
}

sub dropped_and_gone {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE a (id int PRIMARY KEY, v text, w int); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO a VALUES (1, 'v', 1); INSERT INTO b VALUES (1)}
    );
    $rig->sql(q{SELECT sync_create_group('pair')});
    $rig->job( $_, job_group => 'pair' ) for qw(a b);
    $rig->job( 'a_fail', source => 'src.a', on_schema_change => 'fail' );
    $rig->run($_) for qw(pair a_fail);
    $source->sql(
        'ALTER TABLE a DROP v; ALTER TABLE b RENAME TO elsewhere; INSERT INTO a VALUES (2, 2)');
    $rig->is(
        $rig->rows( q{sync_run('pair')}, 'job, status' ),
        'a|succeeded b|skipped',
        'a group goes on without a table that is gone'
    );
    $rig->is( $rig->rows('a') . $rig->rows('b'), '1|v|1 2||21', 'and nothing is lost' );
    $rig->run('pair');
    $rig->is(
        join( q{ }, map { ( changes( $rig, $_ ), health( $rig, $_ ) ) } qw(a b) ),
        'dropped|v|t drifted table gone|b|t drifted',
        'each is pending, and listed once'
    );
    $rig->run_fails( 'a_fail', ['column "v" is dropped'], 'fail fails on a drop' );
    $rig->is( $rig->sql(q{SELECT sync_acknowledge('a')}), 1, 'one is acknowledged' );
    $source->sql('ALTER TABLE elsewhere RENAME TO b');
    $rig->run('pair');
    $rig->is( health( $rig, 'a' ) . health( $rig, 'b' ),
        'okok', 'and the other ends with its cause' );
    $rig->alter( 'a', except_columns => 'w' );
    $rig->run('a');
    $rig->is(
        changes( $rig, 'a' ),
        'dropped|v|f dropped|w|t',
        'a column that the job no longer reads is pending too'
    );
    $rig->is( $rig->sql(q{SELECT sync_acknowledge('pair')}) . health( $rig, 'a' ),
        '1ok', q{a group's name stands for its jobs} );
    return if $rig->reader eq 'fdw';
    $rig->sql('CREATE VIEW on_foreign AS SELECT id FROM src.b');
    $source->alter_type( 'b', id => 'bigint' );
    $source->sql('INSERT INTO b VALUES (5000000000)');
    $rig->is( $rig->run('b'), '+1 ~0 -0', 'a view on the foreign table stops no direct read' );
    return;
}

sub names_and_labels {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE reuse (id int PRIMARY KEY, a int, b int); INSERT INTO reuse VALUES (1, 1, 600)'
    );
    $rig->job('reuse');
    $rig->job(
        'reuse_ignore',
        source => 'src.reuse',
        on_schema_change => 'ignore',
        except_columns => 'a'
    );
    $rig->sql(
        q{SELECT sync_run('reuse'), sync_run('reuse_ignore'); CREATE VIEW of_b AS SELECT b FROM reuse}
    );
    for my $change ( 'RENAME COLUMN b TO c', 'DROP a' ) {
        $source->sql("ALTER TABLE reuse $change");
        $rig->run($_) for qw(reuse reuse_ignore);
    }
    $rig->job(
        'reuse_ignore',
        source => 'src.reuse',
        on_schema_change => 'ignore',
        replace => 'true'
    );
    $rig->run('reuse_ignore');
    $rig->is(
        $rig->columns('reuse_ignore'),
        'id integer, b integer',
        'ignore keeps a name when the job is replaced too'
    );
    $source->sql('ALTER TABLE reuse RENAME COLUMN c TO a; UPDATE reuse SET a = 601');
    $rig->run('reuse');
    $rig->is( $rig->rows( 'of_b, reuse', 'b, a, a_dropped' ),
        '601|601|1', 'a dropped column makes way for a renamed one' );
    return if !$source->is_postgres;
    $source->sql(
        q{CREATE TYPE state AS ENUM ('a'); CREATE TABLE labelled (id int PRIMARY KEY, s state, m int, t text); CREATE INDEX long ON labelled (t);}
          . q{INSERT INTO labelled VALUES (1, 'a', 1), (2, 'a', 2)} );
    $rig->job( 'labelled', @BY_CURSOR, indexes => 'all' );
    $rig->run('labelled');
    $source->sql( q{ALTER TYPE state RENAME VALUE 'a' TO 'x'; DROP INDEX long;}
          . q{INSERT INTO labelled SELECT 3, 'x', 3, string_agg(md5(n::text), '') FROM generate_series(1, 200) n}
    );
    $rig->run('labelled');
    $rig->is( $rig->rows( 'labelled', 's' ),
        'x x x',
        'a renamed label arrives under a cursor, and a dropped index stops no long value' );
    return;
}

sub successors {
    my ($rig) = @_;
    my $source = $rig->source;
    my @sources = qw(cost1 cost2);
    $source->sql("CREATE TABLE $_ (id int PRIMARY KEY, cost int, m int); INSERT INTO $_ VALUES (1, 1, 1), (2, 2, 2)")
      for @sources;
    my %jobs = (
        ( map { ( $_ => [ source => "src.$_", target => 'costs', constants => qq({"tenant": "$_"}) ] ) } @sources ),
        listed => [ source => 'src.cost1', @BY_CURSOR, columns => 'id, cost, m' ],
    );
    $rig->job( $_, @{ $jobs{$_} } ) for sort keys %jobs;
    for my $step ( 'SELECT 1 FROM T', 'ALTER TABLE T ADD cents bigint; UPDATE T SET cents = cost * 100',
        'ALTER TABLE T DROP cost; ALTER TABLE T RENAME COLUMN cents TO cost', 'SELECT 1 FROM T' ) {
        $source->sql( $step =~ s/\bT\b/$_/grx ) for @sources;
        $rig->run($_) for sort keys %jobs;
    }
    for my $tenant (@sources) {
        $rig->run($tenant);
        $rig->is( $rig->rows( 'costs', 'cost' ), '100 100 200 200', "tenants that replace a column agree on it after $tenant" );
    }
    return $rig->is( $rig->rows( 'listed', 'cost' ), '100 200', 'a successor that the job was not reading is filled in' );
}

sub returning_column {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE tier (id int PRIMARY KEY, m int, tier int); INSERT INTO tier VALUES (1, 1, 9), (2, 2, 9)');
    my %jobs = ( tier => [], tier_by_cursor => [@BY_CURSOR] );
    $rig->job( $_, source => 'src.tier', @{ $jobs{$_} }, mode => 'history' ) for sort keys %jobs;
    for my $step ( 'SELECT 1', 'ALTER TABLE tier DROP tier', 'ALTER TABLE tier ADD tier int DEFAULT 5' ) {
        $rig->source->sql($step);
        $rig->run($_) for sort keys %jobs;
    }
    $rig->is( $rig->rows( $_, 'tier, totimestamp IS NULL' ), '5|t 5|t 9|f 9|f', "$_: a history keeps the values of a column that returns" )
      for sort keys %jobs;
    return;
}

sub retyped_cursor {
    my ($rig) = @_;
    return if !$rig->source->is_postgres;
    $rig->source->sql(q{CREATE TABLE visit (id int PRIMARY KEY, at timestamp); INSERT INTO visit VALUES (1, '2024-01-01 12:00')});
    $rig->job( 'visit', mode => 'append', cursor => 'at' );
    $rig->run('visit');
    $rig->source->sql(q{ALTER TABLE visit ALTER at TYPE timestamptz USING at AT TIME ZONE 'Europe/Berlin'});
    $rig->run('visit');
    return $rig->is( $rig->rows('visit'), '1|2024-01-01 11:00:00+00', q{an append's cursor is filled again too} );
}

sub tenants {
    my ($rig) = @_;
    my $source = $rig->source;
    for my $tenant (qw(t1 t2)) {
        $source->sql(
            "CREATE TABLE $tenant (id int PRIMARY KEY, old int); INSERT INTO $tenant VALUES (1, 1)"
        );
        $rig->job( $tenant, target => 'shared', constants => qq({"tenant": "$tenant"}) );
        $rig->run($tenant);
    }
    $source->sql(
        'ALTER TABLE t1 RENAME COLUMN old TO fresh; UPDATE t1 SET fresh = 2; UPDATE t2 SET old = 3'
    );
    $rig->run($_) for qw(t1 t2);
    $rig->is( $rig->rows( 'shared', 'old' ) . health( $rig, 't1' ),
        '2 3drifted', 'a shared column keeps its name for a tenant that is behind' );
    $source->sql('ALTER TABLE t2 RENAME COLUMN old TO fresh');
    $rig->run($_) for qw(t2 t1);
    $rig->is(
        $rig->columns('shared') . health( $rig, 't1' ),
        'id integer, fresh integer, tenant textok',
        'and is renamed with the last'
    );
    $rig->alter( $_, transform => '{"fresh": "fresh * 10"}' ) for qw(t1 t2);
    $rig->run($_) for qw(t1 t2);
    $rig->is( $rig->rows( 'shared', 'fresh' ), '20 30',
        q{each tenant's rows are transformed once} );
    return;
}

each_reader(
    sub {
        my ($rig) = @_;
        $_->($rig)
          for \&renames, \&replaced_values, \&types, \&dropped_and_gone, \&names_and_labels,
          \&successors, \&returning_column, \&retyped_cursor, \&tenants;
    }
);
done_testing();
