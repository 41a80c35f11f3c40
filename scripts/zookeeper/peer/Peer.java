import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.shardingsphere.elasticjob.api.JobConfiguration;
import org.apache.shardingsphere.elasticjob.api.ShardingContext;
import org.apache.shardingsphere.elasticjob.infra.listener.ShardingContexts;
import org.apache.shardingsphere.elasticjob.lite.api.bootstrap.impl.OneOffJobBootstrap;
import org.apache.shardingsphere.elasticjob.lite.api.bootstrap.impl.ScheduleJobBootstrap;
import org.apache.shardingsphere.elasticjob.lite.api.listener.AbstractDistributeOnceElasticJobListener;
import org.apache.shardingsphere.elasticjob.lite.lifecycle.api.JobAPIFactory;
import org.apache.shardingsphere.elasticjob.reg.zookeeper.ZookeeperConfiguration;
import org.apache.shardingsphere.elasticjob.reg.zookeeper.ZookeeperRegistryCenter;
import org.apache.shardingsphere.elasticjob.simple.job.SimpleJob;

/**
 * {@code Peer NAME SERVERS NAMESPACE SESSION_MS JOURNAL [DIGEST]}: an ElasticJob node that takes one command
 * a line, as a JSON list, and answers each with a line of JSON.
 */
public final class Peer {
    private static final Gson GSON = new Gson();
    private static String node;
    private static FileOutputStream journal;

    private final String servers;
    private final String namespace;
    private final String digest;
    private final ZookeeperRegistryCenter center;

    private Peer(String[] arguments) {
        servers = arguments[1];
        namespace = arguments[2];
        digest = arguments.length > 5 ? arguments[5] : null;
        var configuration = new ZookeeperConfiguration(servers, namespace);
        configuration.setSessionTimeoutMilliseconds(Integer.parseInt(arguments[3]));
        configuration.setMaxRetries(20);
        configuration.setDigest(digest);
        center = new ZookeeperRegistryCenter(configuration);
        center.init();
    }

    public static void main(String[] arguments) throws IOException {
        node = arguments[0];
        journal = new FileOutputStream(arguments[4], true);
        var peer = new Peer(arguments);
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            System.out.println(GSON.toJson(peer.obey(GSON.fromJson(line, String[].class))));
        }
        Runtime.getRuntime().halt(0);
    }

    private Object obey(String[] words) {
        String job = words[1];
        switch (words[0]) {
            case "job" -> start(job, GSON.fromJson(words[2], Settings.class));
            case "many" -> startMany(job, Integer.parseInt(words[2]), GSON.fromJson(words[3], Settings.class));
            case "trigger" -> JobAPIFactory.createJobOperateAPI(servers, namespace, digest).trigger(job);
            case "disable" -> JobAPIFactory.createJobOperateAPI(servers, namespace, digest).disable(job, words[2]);
            case "enable" -> JobAPIFactory.createJobOperateAPI(servers, namespace, digest).enable(job, words[2]);
            case "shutdown" -> JobAPIFactory.createJobOperateAPI(servers, namespace, digest).shutdown(job, words[2]);
            case "disable-item" -> JobAPIFactory.createShardingOperateAPI(servers, namespace, digest).disable(job, words[2]);
            case "enable-item" -> JobAPIFactory.createShardingOperateAPI(servers, namespace, digest).enable(job, words[2]);
            case "remove" -> JobAPIFactory.createJobConfigurationAPI(servers, namespace, digest).removeJobConfiguration(job);
            case "edit" -> {
                var api = JobAPIFactory.createJobConfigurationAPI(servers, namespace, digest);
                var stored = api.getJobConfiguration(job);
                stored.setShardingTotalCount(Integer.parseInt(words[2]));
                stored.setJobParameter(words[3]);
                api.updateJobConfiguration(stored);
            }
            case "jobs" -> {
                return JobAPIFactory.createJobStatisticsAPI(servers, namespace, digest).getAllJobsBriefInfo();
            }
            case "shards" -> {
                return JobAPIFactory.createShardingStatisticsAPI(servers, namespace, digest).getShardingInfo(job);
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return List.of();
    }

    private static final class Settings {
        private String cron;
        private int shards = 1;
        private String params = "";
        private String shardParams = "";
        private String strategy;
        private String script;
        private boolean failover;
        private boolean listener;
        private boolean poolOfCpuSize;
    }

    /** Side by side, since each start mostly waits for ZooKeeper. */
    private void startMany(String prefix, int count, Settings settings) {
        var threads = Executors.newFixedThreadPool(32);
        IntStream.range(0, count)
            .mapToObj(n -> CompletableFuture.runAsync(() -> start(prefix + n, settings), threads))
            .toList()
            .forEach(CompletableFuture::join);
        threads.shutdown();
    }

    private void start(String job, Settings settings) {
        var builder = JobConfiguration.newBuilder(job, settings.shards).cron(settings.cron)
            .jobParameter(settings.params).shardingItemParameters(settings.shardParams)
            .jobShardingStrategyType(settings.strategy).failover(settings.failover);
        if (settings.listener) {
            builder.jobListenerTypes("hooks");
        }
        if (settings.poolOfCpuSize) {
            builder.jobExecutorServiceHandlerType("CPU");
        }
        if (settings.script != null) {
            builder.setProperty("script.command.line", settings.script);
            new ScheduleJobBootstrap(center, "SCRIPT", builder.build()).schedule();
        } else if (settings.cron == null) {
            new OneOffJobBootstrap(center, new Work(), builder.build());
        } else {
            new ScheduleJobBootstrap(center, new Work(), builder.build()).schedule();
        }
    }

    /** Takes as many milliseconds as its parameter says. */
    private static final class Work implements SimpleJob {
        @Override
        public void execute(ShardingContext context) {
            String params = context.getJobParameter();
            Map<String, Object> facts = Map.of("job", context.getJobName(), "shard", context.getShardingItem(),
                "total", context.getShardingTotalCount(), "params", params);
            write("start", facts);
            try {
                Thread.sleep(params.matches("[0-9]+") ? Long.parseLong(params) : 0);
                write("done", facts);
            } catch (InterruptedException interrupted) {
                write("interrupted", facts);
            }
        }
    }

    /** Writes what the hook jobs of the Rust nodes do. */
    public static final class Hooks extends AbstractDistributeOnceElasticJobListener {
        public Hooks() {
            super(30_000, 30_000);
        }

        @Override
        public void doBeforeJobExecutedAtLastStarted(ShardingContexts contexts) {
            write("done", Map.of("job", "before"));
        }

        @Override
        public void doAfterJobExecutedAtLastCompleted(ShardingContexts contexts) {
            write("done", Map.of("job", "after"));
        }

        @Override
        public String getType() {
            return "hooks";
        }
    }

    private static void write(String event, Map<String, Object> facts) {
        var now = Instant.now();
        var line = new HashMap<>(facts);
        line.putAll(Map.of("event", event, "node", node, "at", now.getEpochSecond() * 1e3 + now.getNano() / 1e6));
        try {
            journal.write((GSON.toJson(line) + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
