# The source's owner swaps, rewrites and reloads tables, exchanges partitions and replaces views,
# between runs and during them. A run that succeeds must leave a state that the source really had.

use strict;
use warnings FATAL => 'all';

use Model
  qw(change counts_sql create_jobs expect_run expected_rows job_names log_in_quickly pick rows_sql);
use Rig qw(each_reader eventually);
use Storable qw(dclone);
use Test::More;

my $STEPS = ( $ENV{TABLESYNC_MODEL_STEPS} // 400 ) / 6;    # runs for each kind of source table
my $SEED = $ENV{TABLESYNC_SEED} // 1;
my $COLUMNS = '(id int PRIMARY KEY, v varchar(5), m int NOT NULL)';
my $SPLIT = 7;                                             # the first id of the second partition

my %CREATE = (
    table => "CREATE TABLE t $COLUMNS",
    view => "CREATE TABLE base0 $COLUMNS; CREATE VIEW t AS SELECT * FROM base0",
    partitioned => "CREATE TABLE t $COLUMNS PARTITION BY RANGE (id);"
      . "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO ($SPLIT); CREATE TABLE high PARTITION OF t DEFAULT",
    mysql_partitioned => "CREATE TABLE t $COLUMNS PARTITION BY RANGE (id)"
      . " (PARTITION low VALUES LESS THAN ($SPLIT), PARTITION high VALUES LESS THAN MAXVALUE)",
);

sub fill {
    my ( $table, $rows ) = @_;
    my @values = map { "($_, $rows->{$_})" } sort keys %{$rows};
    return @values ? "INSERT INTO $table VALUES " . join( q{, }, @values ) . q{;} : q{};
}

sub low_rows {
    my ($rows) = @_;
    return { map { $_ => $rows->{$_} } grep { $_ < $SPLIT } keys %{$rows} };
}

# Each way of giving `t` the rows $new returns its SQL, and the states that readers may see in
# between. An empty table `spare` is there for it. Except on MySQL, the SQL is one transaction.
sub swap {
    my ( $is_mysql, $new ) = @_;
    return fill( 'spare', $new )
      . (
        $is_mysql
        ? 'RENAME TABLE t TO old, spare TO t; DROP TABLE old'
        : 'ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t; DROP TABLE old'
      );
}

sub rewrite {
    my ( $is_mysql, $new ) = @_;
    my $rows = 'DELETE FROM t;' . fill( 't', $new );
    return "BEGIN; $rows COMMIT; ALTER TABLE t FORCE, ALGORITHM = COPY" if $is_mysql;
    return "$rows ALTER TABLE t ALTER m TYPE int USING m + 0";
}

sub reload {
    my ( $is_mysql, $new ) = @_;
    return ( 'TRUNCATE TABLE t;' . fill( 't', $new ) . 'SELECT 1 LIMIT 0', $is_mysql ? {} : () );
}

sub exchange {
    my ( $is_mysql, $new, $old ) = @_;
    my %high = map { $_ => $new->{$_} } grep { $_ >= $SPLIT } keys %{$new};
    my $rows = "DELETE FROM t WHERE id >= $SPLIT;" . fill( 't', \%high );
    my $spare = fill( 'spare', low_rows($new) );
    return ( "BEGIN; $rows COMMIT; $spare ALTER TABLE t EXCHANGE PARTITION low WITH TABLE spare",
        { %{ low_rows($old) }, %high } )
      if $is_mysql;
    return
      "$spare ALTER TABLE t DETACH PARTITION low; $rows DROP TABLE low; ALTER TABLE spare RENAME TO low;"
      . "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO ($SPLIT)";
}

sub replace_view {
    my ( undef, $new, undef, $round ) = @_;
    return
        fill( 'spare', $new )
      . "ALTER TABLE spare RENAME TO base$round; CREATE OR REPLACE VIEW t AS SELECT * FROM base$round;"
      . 'TRUNCATE TABLE base'
      . ( $round - 1 );
}

my %WAYS = (
    table => [ \&swap, \&rewrite, \&reload ],
    partitioned => [ \&exchange, \&rewrite, \&reload ],
    view => [ \&replace_view ],
);

# Each runs the jobs around the owner's $ddl, and returns what they printed.
sub run_all {
    my ( $rig, @names ) = @_;
    my %runs = map { $_ => $rig->in_background( counts_sql($_) ) } @names;
    return sub {
        return { map { $_ => $runs{$_}->() } @names };
    };
}

sub transaction {
    my ( $rig, $ddl ) = @_;
    return $rig->source->is_mysql ? "$ddl;" : "BEGIN; $ddl; COMMIT;";
}

sub between_runs {
    my ( $rig, $ddl, @names ) = @_;
    $rig->source->sql( transaction( $rig, $ddl ) );
    return run_all( $rig, @names )->();
}

sub racing {
    my ( $rig, $ddl, @names ) = @_;
    my $runs = run_all( $rig, @names );
    $rig->source->sql( transaction( $rig, $ddl ) );
    return $runs->();
}

sub before_its_commit {
    my ( $rig, $ddl, @names ) = @_;
    my $owner = $rig->source->hold("BEGIN; $ddl");
    my $runs = run_all( $rig, @names );
    eventually( sub { $rig->source->waiting == @names }, 'the runs to wait' );
    $owner->('COMMIT');
    return $runs->();
}

sub while_runs_wait {
    my ( $rig, $ddl, @names ) = @_;
    my $source = $rig->source;
    my $report = $rig->hold( 'BEGIN; LOCK ' . join q{, }, map { qq{"$_"} } @names );
    my $runs = run_all( $rig, @names );
    $rig->await( 'SELECT count(*) = ' . @names . ' FROM pg_locks WHERE NOT granted' );
    my $owner = $source->in_background( transaction( $rig, $ddl ) . 'UPDATE done SET n = n + 1;' );
    eventually( sub { $source->waiting || $source->sql('SELECT n FROM done') }, 'the DDL' );
    $report->('COMMIT');
    my $printed = $runs->();
    $owner->();
    return $printed;
}

# Finds the state that the run has read, and brings the model's target there.
sub is_explained {
    my ( $rig, $model, $name, $printed, @states ) = @_;
    my $rows = $rig->sql( rows_sql($name) );
    return $rows eq expected_rows( $model, $name ) if $printed =~ /^ERROR:\s+40001/x;
    for my $state (@states) {
        my $trial = { %{ dclone($model) }, source => $state };
        next if $printed ne expect_run( $trial, $name ) || $rows ne expected_rows( $trial, $name );
        $model->{targets} = $trial->{targets};
        return ++$model->{successes};
    }
    return 0;
}

sub round_holds {
    my ( $rig, $model, $kind, $round ) = @_;
    my $source = $rig->source;
    $source->sql("DROP TABLE IF EXISTS spare; CREATE TABLE spare $COLUMNS; UPDATE done SET n = 0");
    my $old = dclone( $model->{source} );
    change($model) for 1 .. 4;
    my $new = $model->{source};
    my @ways = @{ $WAYS{$kind} };
    my ( $ddl, @between ) = $ways[ $round % @ways ]->( $source->is_mysql, $new, $old, $round );

    # Unlike SQL Server, Babelfish does not tell of DDL that commits between a snapshot and its read.
    my @timings = (
        \&between_runs, $source->is_sqlserver && $source->is_babelfish ? \&before_its_commit : \&racing, \&while_runs_wait,
        $source->is_mysql ? \&racing : \&before_its_commit
    );
    my $timing = $timings[ $round % @timings ];
    my %names = map { pick( job_names() ) => 1 } 1 .. 6;
    my $printed = $timing->( $rig, $ddl, sort keys %names );

    for my $name ( sort keys %names ) {
        $model->{steps}++;
        my @states = ( $new, $timing == \&between_runs ? () : ( $old, @between ) );
        next if is_explained( $rig, $model, $name, $printed->{$name}, @states );
        diag( "seed $SEED, round $round: $ddl\n$name: $printed->{$name}\n"
              . $rig->sql( rows_sql($name) ) );
        return 0;
    }
    return 1;
}

for my $kind ( sort keys %WAYS ) {
    each_reader(
        sub {
            my ($rig) = @_;
            srand $SEED;
            my $source = $rig->source;
            my $model = { source => {}, clock => 1, steps => 0, successes => 0 };
            log_in_quickly($rig);
        $rig->never_give_way;
            $source->sql(
                join q{;},
                $source->is_mysql && $CREATE{"mysql_$kind"} || $CREATE{$kind},
                'CREATE TABLE done (n int); INSERT INTO done VALUES (0)'
            );
            $source->sql( join "\n", map { change($model) } 1 .. 20 );
            create_jobs( $rig, key => 'id' );
            $rig->sql('SELECT sync_run(job) FROM sync_jobs');
            expect_run( $model, $_ ) for job_names();
            my ( $round, $holds ) = ( 0, 1 );
            $holds = round_holds( $rig, $model, $kind, ++$round )
              while $holds && $model->{steps} < $STEPS;
            $rig->is( $holds, 1, "$kind: each run leaves a state that the source had" );
            cmp_ok( $model->{successes}, '>', $model->{steps} / 2, "$kind: and most runs succeed" );
        },
        only => [ qw(copy fdw mysql), $kind eq 'partitioned' ? () : 'sqlserver' ]
    );
}

done_testing();
