import { OpenAIProvider } from '@openai/agents-openai';
import { OpenAIAgentsPlugin } from '@temporalio/openai-agents';
import { hostPeer } from './worker';

hostPeer(
  require.resolve('./openai-agents.workflow'),
  ({ modelUrl, local, watchful }) =>
    new OpenAIAgentsPlugin({
      modelProvider: new OpenAIProvider({ baseURL: modelUrl, apiKey: 'scripted' }),
      modelParams: { useLocalActivity: local === 'reads and model', ...(watchful && { heartbeatTimeout: '5s' }) },
    }),
);
