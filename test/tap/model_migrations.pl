# Random migrations between random writes. After each run, a view that was made on the target
# beforehand must show what the source's columns hold, whatever they are called by now.

use strict;
use warnings FATAL => 'all';

use List::Util qw(min);
use Model qw(log_in_quickly pick);
use Rig qw(each_reader);
use Test::More;

my $ROUNDS = min( 200, ( $ENV{TABLESYNC_MODEL_STEPS} // 400 ) / 20 );
my $SEED = $ENV{TABLESYNC_SEED} // 1;

# Each job's options, and the rows of its target that stand for the source's.
my %JOBS = (
    mirror => [ [ indexes => 'all' ], 'true' ],
    by_cursor => [ [ cursor => 'm', lookback => 0, synced_at => 'at' ], 'true' ],
    marking => [ [ on_delete => 'mark', naming => 'snake_case' ], '_sync_deleted_at IS NULL' ],
    keyless => [ [ key => 'none' ], 'true' ],
    reloaded => [ [ mode => 'full' ], 'true' ],
    history => [ [ mode => 'history' ], 'totimestamp IS NULL' ],
    history_by_cursor =>
      [ [ mode => 'history', cursor => 'm', lookback => 0 ], 'totimestamp IS NULL' ],
    upsert => [ [ mode => 'upsert', cursor => 'm', lookback => 0 ], 'true' ],
);
my @NAMES = sort keys %JOBS;

# The model has the source's columns in their order. Each has a name, a type, and a label that it keeps.
sub column {
    my ( $model, $label ) = @_;
    return ( grep { $_->{label} eq $label } @{ $model->{columns} } )[0];
}

sub values_of {
    my ($model) = @_;
    return grep { $_->{label} =~ /^v/x } @{ $model->{columns} };
}

sub new_column {
    my ( $model, $type ) = @_;
    my $number = ++$model->{serial};
    push @{ $model->{columns} }, { label => "v$number", name => "c$number", type => $type };
    return "c$number";
}

sub add_column {
    my ( undef, $model ) = @_;
    return 'ALTER TABLE t ADD ' . new_column( $model, 'int' ) . " int DEFAULT $model->{serial}";
}

sub drop_column {
    my ( $source, $model ) = @_;
    my @values = values_of($model);
    return add_column( $source, $model ) if @values < 3;
    my $dropped = pick(@values);
    $model->{columns} = [ grep { $_ != $dropped } @{ $model->{columns} } ];
    return "ALTER TABLE t DROP $dropped->{name}";
}

sub rename_column {
    my ( undef, $model ) = @_;
    my $column = pick( @{ $model->{columns} } );
    my $old = $column->{name};
    $column->{name} = 'r' . ++$model->{serial};
    return "ALTER TABLE t RENAME COLUMN $old TO $column->{name}";
}

# The values change with the type, and the cursor stays.
sub retype_column {
    my ( $source, $model ) = @_;
    my $column = pick( values_of($model) );
    my ( $name, $type ) =
      ( $column->{name}, pick( grep { $_ ne $column->{type} } 'int', 'bigint', 'decimal(12,0)' ) );
    $column->{type} = $type;
    return $source->is_mysql
      ? "ALTER TABLE t MODIFY $name $type; UPDATE t SET $name = $name + 1"
      : "ALTER TABLE t ALTER $name TYPE $type USING $name + 1";
}

# Either column identifies a row, so that each of these keys holds.
sub change_key {
    my ( $source, $model ) = @_;
    my $key = join q{, },
      map { column( $model, $_ )->{name} } @{ pick( ['id'], ['code'], [qw(id code)] ) };
    return
        'ALTER TABLE t DROP '
      . ( $source->is_mysql ? 'PRIMARY KEY' : 'CONSTRAINT t_pkey' )
      . ", ADD PRIMARY KEY ($key)";
}

sub write_row {
    my ($model) = @_;
    my ( $id, $code, $m ) = map { column( $model, $_ )->{name} } qw(id code m);
    my ( $row, $clock, $value ) =
      ( int rand 8, ++$model->{clock}, pick( values_of($model) )->{name} );
    return "INSERT INTO t ($id, $code, $m, $value) VALUES ($row, -$row, $clock, $clock)"
      if !$model->{rows}{$row}++;
    return "UPDATE t SET $value = $clock, $m = $clock WHERE $id = $row" if rand() < 0.7;
    delete $model->{rows}{$row};
    return "DELETE FROM t WHERE $id = $row";
}

sub select_list {
    my ( $model, $field ) = @_;
    return
      q{concat_ws(',', }
      . join( q{, }, map { "coalesce($_->{$field}, -99)" } @{ $model->{columns} } ) . ')';
}

# A view for each column that has none yet. They name the columns as the source does now.
sub add_views {
    my ( $rig, $model ) = @_;
    my @new = grep { !$_->{has_views}++ } @{ $model->{columns} };
    my $id = column( $model, 'id' )->{name};
    for my $column (@new) {
        $rig->sql(
            join q{;},
            map {
                "CREATE VIEW ${_}_$column->{label} AS SELECT $id AS row_id, $column->{name} AS $column->{label} FROM $_ WHERE $JOBS{$_}[1]"
            } @NAMES
        );
    }
    return;
}

sub round_holds {
    my ( $rig, $model, $script ) = @_;
    $rig->source->sql($script);
    $rig->run('all');
    add_views( $rig, $model );
    my $expected = join q{ }, sort split /\n/x,
      $rig->source->sql( 'SELECT ' . select_list( $model, 'name' ) . ' FROM t' );
    for my $name (@NAMES) {
        my $views = join ' NATURAL JOIN ', map { "${name}_$_->{label}" } @{ $model->{columns} };
        my $live =
          $name eq 'upsert'
          ? ' WHERE row_id IN (' . join( q{,}, -1, keys %{ $model->{rows} } ) . ')'
          : q{};
        my $got = $rig->rows( $views . $live, select_list( $model, 'label' ) );
        next if $got eq $expected;
        diag("seed $SEED, $name, after: $script\n     got: $got\nexpected: $expected");
        return 0;
    }
    return 1;
}

each_reader(
    sub {
        my ($rig) = @_;
        srand $SEED;
        log_in_quickly($rig);
        my $model = {
            columns => [ map { { label => $_, name => $_, type => 'int' } } qw(id code m) ],
            rows => {}
        };
        my $first = new_column( $model, 'int' );
        $rig->source->sql(
            "CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL, m int NOT NULL, $first int)");
        $rig->sql(q{SELECT sync_create_group('all')});
        $rig->job( $_, source => 'src.t', job_group => 'all', @{ $JOBS{$_}[0] } ) for @NAMES;
        my $holds = round_holds( $rig, $model, join q{;}, map { write_row($model) } 1 .. 6 );

        for ( 1 .. $ROUNDS ) {
            my $migration =
              pick( \&add_column, \&drop_column, \&rename_column, \&retype_column, \&change_key );
            $holds &&=
              round_holds( $rig, $model, join q{;}, write_row($model),
                $migration->( $rig->source, $model ),
                write_row($model) );
        }
        $rig->is( $holds, 1, 'through random migrations, each view shows the source' );
    }
);
done_testing();
