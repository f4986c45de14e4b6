import { createOpenAI } from '@ai-sdk/openai';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { hostPeer } from './worker';

hostPeer(
  require.resolve('./ai-sdk.workflow'),
  ({ modelUrl }) => new AiSdkPlugin({ modelProvider: createOpenAI({ baseURL: modelUrl, apiKey: 'scripted' }) }),
);
